from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kube_sunset.model.errors import BadInputError
from kube_sunset.service.catalog_file import read_catalog

CLEAN = "instance_type,hourly_usd,memory_mib\nm5.large,0.096,8192\nc5.xlarge,1.25,8192\n"
HEADER = "instance_type,hourly_usd,vcpu\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "prices.csv"

    def saved_and_read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_catalog(path)

    return saved_and_read


def test_the_bundled_table_says_where_and_when():
    catalog = read_catalog(None)

    assert (catalog.source, catalog.region) == ("bundled", "us-east-1")
    assert catalog.as_of == date(2026, 7, 20)
    assert catalog.types["m5.large"].hourly_usd == 0.096
    assert catalog.types["t3.large"].burstable
    assert catalog.types["g5.xlarge"].gpus == 1


def test_a_catalogue_replaces_the_bundled_table_and_borrows_only_shapes(read):
    types = read(HEADER + "m5.large,0.05,\nc5.large,,3\nStandard_D2,0.1,\nt9.nano,0,\n").types

    assert list(types) == ["Standard_D2", "c5.large", "m5.large", "t9.nano"]
    assert (types["m5.large"].hourly_usd, types["m5.large"].vcpu) == (0.05, 2)
    assert (types["c5.large"].hourly_usd, types["c5.large"].vcpu) == (None, 3)
    assert types["Standard_D2"].vcpu is None
    assert (types["t9.nano"].hourly_usd, types["t9.nano"].burstable) == (None, True)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        CLEAN.replace(",", " , "),
        CLEAN + CLEAN,
        CLEAN + "Total,1.346,16384\n",
        f"Preise für 2026\n\n{CLEAN}\n,,\nSource: our contract\n".encode("cp1252"),
        "sep=;\nInstance Type;Hourly USD;Memory (MiB)\nm5.large;0,096;8.192\nc5.xlarge;1,25;8 192",
        'note,Price,Type,memory_mib\nx,"0,096",m5.large,"8,192"\n,$1.25,c5.xlarge,8192.0\n',
        "instance_type,hourly_usd\nm5.large,9.6E-02\nc5.xlarge,1.25E+00 USD\n",
    ],
)
def test_as_a_spreadsheet_saves_it(read, content):
    assert read(content) == read(CLEAN)


def test_our_own_json_reads_back(read):
    catalog = read(CLEAN)
    assert read(catalog.model_dump_json().encode("utf-16")) == catalog


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (HEADER, "no instance type"),
        ("a,b\n1,2\n", "instance_type and hourly_usd"),
        ("type,price,hourly price\n", "'price' and 'hourly price' could both be"),
        ("instance_type,hourly_usd\nm5.large,0,096\n", "line 2 has more cells"),
        (HEADER + "m5.large,-1,2", "line 2: hourly_usd of m5.large is '-1'"),
        (HEADER + "m5.large,€0.1,2", "price in dollars"),
        (HEADER + "m5.large,1e30,2", "too high"),
        (HEADER + "m5.large,0.1,2.5", "vcpu of m5.large is '2.5'"),
        (HEADER + ",0.1,2", "'' is not an instance type"),
        (HEADER + "m5.large,0.1,2\nm5.large,0.2,2", "line 3: m5.large is listed again"),
        (b"PK\3\4", "save the sheet as CSV"),
        ('{"schema_version": 2}', "newer kube-sunset"),
        ('{"schema_version": 1, "ty', "cut off"),
        ('{"source": "x"}', "types"),
        ('{"source": "x", "types": {"a": {"name": "a", "hourly_usd": -1}}}', "negative"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, content, cause):
    with pytest.raises(BadInputError, match=r"prices\.csv: ") as raised:
        read(content)
    assert cause in str(raised.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(BadInputError, match="No such file"):
        read_catalog(tmp_path / "gone.csv")


@given(st.text('m5.large019,;"e-$ \n\0', max_size=30))
def test_any_rows_give_usable_prices_or_one_line(read, rows):
    try:
        types = read(HEADER + rows).types
    except BadInputError as error:
        assert str(error).isprintable()
    else:
        assert all(entry.hourly_usd is None or entry.hourly_usd > 0 for entry in types.values())
