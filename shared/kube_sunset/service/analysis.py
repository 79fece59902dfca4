"""Analysing a cluster: the use case that the command line, the API and the Lambda share."""

from kube_sunset.advisor import advise
from kube_sunset.kube.assembly import collector_paused
from kube_sunset.model.advice import Advice
from kube_sunset.model.situation import Situation
from kube_sunset.model.work import Work


def analyse(situation: Situation, work: Work | None = None) -> Advice:
    with collector_paused():
        return advise(situation, work)
