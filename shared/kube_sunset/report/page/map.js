// Draws each node as a box of its pods, now and after the chosen step. See report/node_map.py.
// Text from the cluster reaches the page only through textContent and attributes.
const { nodes, pods, captions } = JSON.parse(document.getElementById("map-data").textContent);
const groupsElement = document.getElementById("groups");
const slider = document.getElementById("step");
const lastStep = captions.length - 1;
// Past this many nodes the boxes are too small to show single pods, so like pods are merged.
const compact = nodes.length > 400;
const SIDES = lastStep ? ["now", "after"] : ["now"];
const ROLES = ["stays", "daemon", "holds"];
const BOTTOM_UP = ["daemon", "holds", "stays", "leaves", "arrived"];

for (const node of nodes) node.pods = [];
for (const [name, from, cpu, memory, role, step, to] of pods) {
  const pod = { name, from: nodes[from], to: nodes[to], size: [cpu, memory], role, step };
  pod.from.pods.push(pod);
  pod.to?.pods.push(pod);
}

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function stateAt(node, step) {
  if (node.added > step) return "absent";
  if (node.retired <= step) return "retired";
  if (node.cordoned <= step) return "cordoned";
  return node.added ? "new" : "running";
}

function podsAt(node, step) {
  if (["absent", "retired"].includes(stateAt(node, step))) return [];
  const look = (pod) => (pod.step ? (pod.step <= step ? "arrived" : "leaves") : ROLES[pod.role]);
  return node.pods
    .filter((pod) => (pod.step <= step ? pod.to : pod.from) === node)
    .map((pod) => ({ pod, size: pod.size, look: look(pod) }))
    .sort((a, b) => BOTTOM_UP.indexOf(a.look) - BOTTOM_UP.indexOf(b.look));
}

function percent(node, bands, resource) {
  const sum = bands.reduce((total, band) => total + band.size[resource], 0);
  return node.room[resource] ? (100 * sum) / node.room[resource] : 0;
}

function column(node, bands, resource) {
  const stack = element("span");
  for (const band of bands.filter(({ size }) => size[resource])) {
    const bar = stack.appendChild(element("i", band.look));
    bar.style.height = `${percent(node, [band], resource).toFixed(1)}%`;
  }
  return stack;
}

// One element for a node, where one for each pod would take seconds to lay out.
function gradient(node, present, resource) {
  let top = 0;
  const stops = BOTTOM_UP.flatMap((look) => {
    const share = percent(node, present.filter((each) => each.look === look), resource);
    return share ? `var(--${look}) 0 ${Math.round((top += share))}%` : [];
  });
  return `linear-gradient(to top, ${[...stops, "transparent 0 100%"]})`;
}

function fullness(node, present) {
  const [cpu, memory] = [0, 1].map((resource) => percent(node, present, resource).toFixed(0));
  return `${cpu}% of CPU and ${memory}% of memory requested`;
}

function paint(box, step) {
  const { node } = box;
  const state = stateAt(node, step);
  const look = `${state} ${node.pods.filter((pod) => pod.step <= step).length}`;
  if (box.look === look) return;
  box.look = look;
  const present = podsAt(node, step);
  box.className = `box ${state}`;
  box.hidden = state === "absent";
  box.title = `${node.name}, ${node.type}, ${state === "retired" ? state : fullness(node, present)}`;
  const resources = present.length ? [0, 1] : [];
  if (compact) box.style.backgroundImage = resources.map((each) => gradient(node, present, each));
  else box.replaceChildren(...resources.map((each) => column(node, present, each)));
}

function grouped(items, key) {
  const found = new Map();
  for (const item of items) found.get(item[key])?.push(item) ?? found.set(item[key], [item]);
  return [...found].sort(([a], [b]) => collator.compare(a, b));
}

const medianCpu = nodes.map((node) => node.room[0]).sort((a, b) => a - b)[nodes.length >> 1] || 1;
const boxes = { now: [], after: [] };
const counters = [];
let tabStop;

function side(name, members) {
  const cell = element("div", `side ${name}`);
  cell.style.setProperty("--nodes", members.length);
  for (const node of members.filter((each) => name === "after" || !each.added)) {
    const box = Object.assign(element("button"), { node, side: name, tabIndex: -1 });
    const scale = Math.min(1.8, Math.max(0.5, Math.sqrt(node.room[0] / medianCpu)));
    box.style.setProperty("--scale", scale.toFixed(2));
    boxes[name].push(cell.appendChild(box));
  }
  return cell;
}

function drawGroups() {
  const goes = (node) => (node.retired ? 2 : node.added ? 1 : 0);
  for (const [name, members] of grouped(nodes, "group")) {
    const group = groupsElement.appendChild(element("div", "group"));
    const heads = [element("p", "muted now"), element("p", "muted after")];
    counters.push({ members, heads });
    group.append(element("h3", "", name), ...heads.slice(0, SIDES.length));
    for (const [zone, local] of grouped(members, "zone")) {
      local.sort((a, b) => goes(a) - goes(b));
      group.append(element("p", "muted zone", zone), ...SIDES.map((each) => side(each, local)));
    }
  }
  groupsElement.classList.toggle("compact", compact);
  for (const box of boxes.now) paint(box, 0);
  groupsElement.classList.toggle("unchanged", !lastStep);
  makeTabStop(boxes.now[0]);
}

function showStep(step) {
  slider.value = step;
  const when = step === lastStep ? "After the plan" : step ? `After step ${step}` : "At the start";
  for (const box of boxes.after) paint(box, step);
  if (tabStop.hidden) makeTabStop(boxes.now[0]);
  for (const { members, heads } of counters) {
    const count = (at) => members.filter((n) => !(n.added > at || n.retired <= at)).length;
    const text = (at) => `${count(at).toLocaleString("en")} node${count(at) === 1 ? "" : "s"}`;
    heads[0].textContent = `Now: ${text(0)}`;
    heads[1].textContent = `${when}: ${text(step)}`;
  }
  document.getElementById("caption").textContent = `Step ${step} of ${lastStep}: ${captions[step]}`;
}

function podRow({ pod, look }) {
  const fate = {
    daemon: "goes with the node",
    holds: "blocks the node",
    stays: "stays",
    leaves: `moves in step ${pod.step}, likely to ${pod.to?.name ?? "no node"}`,
    arrived: `came from ${pod.from.name} in step ${pod.step}`,
  }[look];
  const row = element("li");
  const facts = ` ${pod.size[0]}m, ${pod.size[1]}Mi; ${fate}`;
  row.append(element("i", look), pod.name, element("span", "muted", facts));
  return row;
}

function openDetail(node, step) {
  const present = podsAt(node, step);
  const row = rowsOf.nodes.find((each) => each.cells[0].textContent === node.name);
  const list = element("ul", "pods");
  list.append(...present.map(podRow));
  const state = stateAt(node, step) === "retired" ? "retired" : fullness(node, present);
  document.getElementById("detail-name").textContent = node.name;
  document.getElementById("detail-body").replaceChildren(
    element("p", "muted", `${node.group}, ${node.zone}, ${node.type}${node.price}`),
    ...(node.added ? [element("p", "", `Added in step ${node.added}.`)] : []),
    ...(row?.lastElementChild.cloneNode(true).childNodes ?? []),
    element("h3", "", `${step ? `After step ${step}` : "Now"}: ${state}`),
    list,
  );
  document.getElementById("detail").showModal();
}

// The map is one stop for the Tab key, however many nodes it has.
function makeTabStop(box) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = Object.assign(box, { tabIndex: 0 });
}

// Left and right go through every box as it is read. Up and down go to the next zone.
function moveFocus(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const shown = [...groupsElement.querySelectorAll(".box:not([hidden])")];
  const from = event.target;
  const at = shown.indexOf(from);
  const isAcross = (box) => box.side === from.side && box.parentElement !== from.parentElement;
  const targets = {
    ArrowLeft: shown[at - 1],
    ArrowRight: shown[at + 1],
    ArrowUp: shown.slice(0, at).findLast(isAcross)?.parentElement.querySelector(":not([hidden])"),
    ArrowDown: shown.slice(at).find(isAcross),
    Home: shown[0],
    End: shown.at(-1),
  };
  if (!(event.key in targets)) return;
  event.preventDefault();
  targets[event.key]?.focus();
}

groupsElement.addEventListener("focusin", ({ target }) => target.node && makeTabStop(target));
groupsElement.addEventListener("keydown", moveFocus);
groupsElement.addEventListener("click", (event) => {
  const box = event.target.closest(".box");
  if (box) openDetail(box.node, box.side === "now" ? 0 : slider.valueAsNumber);
});
document.querySelector("#nodes tbody").addEventListener("click", (event) => {
  const node = nodes.find(({ name }) => name === event.target.closest("button")?.textContent);
  if (node) openDetail(node, 0);
});
slider.addEventListener("input", () => showStep(slider.valueAsNumber));
for (const [id, change] of [["previous", -1], ["next", 1]]) {
  document.getElementById(id).addEventListener("click", () => {
    showStep(Math.min(lastStep, Math.max(0, slider.valueAsNumber + change)));
  });
}
drawGroups();
showStep(lastStep);
