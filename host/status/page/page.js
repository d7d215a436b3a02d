// Draws node.json. Text reaches the document only as text nodes and as the title property.
"use strict";

const period = 2000;
const longestList = 8;
const byId = (id) => document.getElementById(id);
let node;
let drawn;

// `name` is a tag with any classes, such as "div.bar".
function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

// The ids of a list such as "0-3,8".
function ids(list) {
  return list.split(",").filter(Boolean).flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return Array.from({length: last - first + 1}, (_, step) => first + step);
  });
}

const round = (number) => String(Math.round(number * 10) / 10);
const size = (bytes) => bytes >= 2 ** 30 ? `${round(bytes / 2 ** 30)} GiB` : `${round(bytes / 2 ** 20)} MiB`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const nameOf = (pod) => `${pod.namespace}/${pod.name}`;
const withheld = (pod) => `${Math.round(100 * pod.throttle.level)}% withheld`;
const spread = (left, right) => make("div.spread", left, make("small", right));

function bar(share, warn = false) {
  const filled = make("div");
  filled.style.width = `${100 * Math.min(share || 0, 1)}%`;
  return make(warn ? "div.bar.warn" : "div.bar", filled);
}

// The hues are a golden angle apart in the order of the CPUs, so that neighbours differ.
function findOwners() {
  const owners = [
    ...node.pods.map((pod) => ({pod, key: pod.uid, title: nameOf(pod), cpus: ids(pod.ownCpus)})),
    ...node.claims.map((claim) => ({key: claim.cpus, title: "a DRA claim", cpus: ids(claim.cpus)})),
  ].filter((owner) => owner.cpus.length > 0);
  owners.sort((a, b) => a.cpus[0] - b.cpus[0]);
  owners.forEach((owner, index) => (owner.hue = (250 + 137.5 * index) % 360));
  return owners;
}

function paint(element, owner) {
  element.style.setProperty("--hue", owner.hue);
  element.dataset.owner = owner.key;
  return element;
}

// What each CPU is used for. A later use hides an earlier one.
function findUses(owners) {
  const uses = new Map();
  const note = (cpus, use) => cpus.forEach((cpu) => uses.set(cpu, use));
  for (const numa of node.nodes) note(ids(numa.cpus), {kind: "shared", title: "no owner"});
  const pools = node.pools.filter((pool) => pool.name !== "reclaim");
  // Without an advisor, all that is shared is also lent.
  const lent = new Set(ids(node.pools.find((pool) => pool.name === "reclaim").cpus));
  if (pools.some((pool) => ids(pool.cpus).some((cpu) => !lent.has(cpu)))) {
    note(lent, {kind: "lent", title: "pool reclaim"});
  }
  for (const {name, cpus} of pools) {
    note(ids(cpus), {kind: name.split("-NUMA")[0] === "share" ? "shared" : "named", title: `pool ${name}`});
  }
  note(ids(node.systemCpus), {kind: "reserved", title: "for system pods"});
  note(ids(node.reservedCpus), {kind: "reserved", title: "reserved"});
  for (const owner of owners) {
    for (const cpu of owner.cpus) {
      const old = uses.get(cpu);
      uses.set(cpu, old.owner ? {kind: "several", title: `${old.title}, ${owner.title}`, owner}
                              : {kind: "owned", title: owner.title, owner});
    }
  }
  return uses;
}

function drawCpu(cpu, uses) {
  const {kind, title, owner} = uses.get(cpu);
  const cell = make(`span.cpu.${kind}`, cpu);
  cell.title = `CPU ${cpu}: ${title}`;
  return owner ? paint(cell, owner) : cell;
}

// Who is on a node: by name where there is one, and else how many.
function tenants(caches, uses) {
  const here = caches.flatMap(({cores}) => cores.flat()).map((cpu) => uses.get(cpu));
  const titles = new Set(here.filter((use) => use.kind !== "reserved").map((use) => use.title));
  const owners = new Set(here.map((use) => use.owner).filter(Boolean));
  if (titles.size === 1) return [...titles][0];
  return owners.size > 0 ? counted(owners.size, "owner") : "";
}

function drawNuma({id, caches}, uses) {
  const {memory, headroom, cpus} = node.nodes.find((numa) => numa.id === id);
  const granted = memory.allocatable - memory.free;
  const drawCore = (core) => make("div.core", ...core.map((cpu) => drawCpu(cpu, uses)));
  const drawCache = ({l3, cores}) => make("div.cache",
      make("small", l3 === undefined ? "" : `L3 ${l3}`), make("div.cores", ...cores.map(drawCore)));
  return make(node.pressure.some((stall) => stall.node === id) ? "div.node.pressed" : "div.node",
      spread(make("h4", `Node ${id}`), tenants(caches, uses)), ...caches.map(drawCache), bar(granted / memory.allocatable),
      spread(make("small", "Memory"), `${round(granted / 2 ** 30)} of ${round(memory.allocatable / 2 ** 30)} GiB granted`),
      cpus && spread(make("small", "Headroom"), `${round(headroom.cpus)} CPUs, ${size(headroom.memory)}`));
}

function drawMap(owners) {
  const uses = findUses(owners);
  const group = (title, nodes) => make("div.socket",
      make("h3", title), make("div.nodes", ...nodes.map((numa) => drawNuma(numa, uses))));
  const bare = node.nodes.filter((numa) => !numa.cpus).map(({id}) => ({id, caches: []}));
  byId("sockets").classList.toggle("roomy", node.cpuCount <= 64);
  byId("sockets").replaceChildren(
      ...node.sockets.map((socket) => group(`Socket ${socket.id}`, socket.nodes)),
      bare.length > 0 ? group("Without CPUs", bare) : "");

  const meanings = {owned: "dedicated, coloured by owner", several: "several owners'", shared: "shared",
                    named: "named pool", lent: "lent", reserved: "reserved"};
  const kinds = new Set([...uses.values()].map((use) => use.kind));
  byId("legend").replaceChildren(...Object.keys(meanings).filter((kind) => kinds.has(kind))
      .map((kind) => make("li", make(`span.swatch.${kind}`), meanings[kind])));
}

function drawPressure() {
  const few = (items) => items.length <= longestList ? items
      : [...items.slice(0, longestList), make("p", make("small", `and ${items.length - longestList} more`))];
  const stalls = node.pressure.map((stall) => make("div.item",
      spread(make("b.victim", nameOf(stall.victim)), `${stall.secondsAgo} s ago`),
      make("small", `lost ${round(1000 * stall.lostSeconds)} ms on node ${stall.node}`,
           stall.otherPod ? ` behind ${stall.otherPod}` : "")));
  const held = node.pods.filter((pod) => pod.throttle).map((pod) => make("div.item",
      spread(make("b.held", nameOf(pod)), withheld(pod)), bar(pod.throttle.level, true)));
  const calm = node.sensing ? "None in the last minute." : "It is not sensed on this node.";
  byId("pressure").replaceChildren(...few(stalls), ...few(held),
      stalls.length + held.length > 0 ? "" : make("p", make("small", calm)));
}

function drawPools() {
  byId("pools").replaceChildren(...node.pools.map((pool) => make("div.item",
      spread(pool.name, `${round(pool.requestedCpus)} of ${counted(pool.size, "CPU")} requested`),
      bar(pool.requestedCpus / pool.size, pool.requestedCpus > pool.size))));
}

// Those in trouble come first, and then the owners, in the order of the map.
function drawPods(owners) {
  const ownerOf = new Map(owners.filter((owner) => owner.pod).map((owner) => [owner.pod, owner]));
  const victims = new Set(node.pressure.map((stall) => stall.victim.uid));
  const troubled = node.pods.filter((pod) => victims.has(pod.uid) || pod.throttle);
  const wanted = byId("filter").value.trim().toLowerCase();
  const rows = [...new Set([...troubled, ...ownerOf.keys(), ...node.pods])]
      .filter((pod) => `${nameOf(pod)} ${pod.class}`.toLowerCase().includes(wanted))
      .map((pod) => {
        const owner = ownerOf.get(pod);
        const memory = pod.containers.reduce((sum, one) => sum + one.requestedMemory, 0);
        const row = make("tr",
            make("td", make(owner ? "span.swatch.owned" : "span.swatch.shared"), nameOf(pod)),
            make("td", pod.class), make("td", pod.ownCpus), make("td", size(memory)),
            pod.throttle ? make("td.held", withheld(pod))
                         : make("td.victim", victims.has(pod.uid) ? "under pressure" : ""));
        return owner ? paint(row, owner) : row;
      });
  const heads = ["Pod", "Class", "Own CPUs", "Memory", "Now"].map((head) => make("th", head));
  byId("pods").replaceChildren(
      rows.length > 0 ? make("table", make("tr", ...heads), ...rows) : make("small", "No pods."));
}

function draw() {
  byId("summary").textContent = [counted(node.cpuCount, "CPU"),
      counted(node.nodes.length, "NUMA node"), counted(node.pods.length, "pod")].join(" \u00b7 ");
  byId("degraded").replaceChildren(...Object.entries(node.degraded)
      .map(([part, why]) => make("p", make("b", `Degraded: ${part}`), why)));
  const owners = findOwners();
  drawMap(owners);
  drawPressure();
  drawPools();
  drawPods(owners);
  light(undefined);
}

// Picks out one owner, in the map and in the list.
function light(key) {
  document.body.classList.toggle("focused", key !== undefined);
  for (const element of document.querySelectorAll("[data-owner]")) {
    element.classList.toggle("lit", element.dataset.owner === key);
  }
}

// A hidden page asks nothing, and one with no news is left alone, with the reader's selection.
async function refresh() {
  setTimeout(refresh, period);
  if (document.hidden && node) return;
  const reply = await fetch("node.json", {signal: AbortSignal.timeout(period)})
      .then((response) => response.json()).catch(() => undefined);
  document.body.classList.toggle("stale", !reply);
  byId("link").textContent = reply ? "live" : `no answer${node ? ` since ${node.time}` : ""}`;
  if (!reply) return;
  node = reply;
  const news = JSON.stringify({...node, time: ""});
  if (news !== drawn) draw();
  drawn = news;
}

document.addEventListener("mouseover", (event) => light(event.target.closest("[data-owner]")?.dataset.owner));
byId("filter").addEventListener("input", () => node && drawPods(findOwners()));
refresh();
