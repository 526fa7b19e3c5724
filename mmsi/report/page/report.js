"use strict";
const entries = [...document.querySelectorAll("#list button")];
const filters = [...document.querySelectorAll(".filters select")];
let current = null;

function show(entry) {
  silence();
  if (current) {
    current.removeAttribute("aria-current");
    current.tabIndex = -1;
    document.getElementById(current.dataset.sample).hidden = true;
  }
  current = entry;
  document.getElementById("nothing").hidden = Boolean(entry);
  if (!entry) return;
  entry.setAttribute("aria-current", "true");
  entry.tabIndex = 0; // The list is one stop for Tab.
  const list = entry.parentElement, above = entry.getBoundingClientRect().top - list.getBoundingClientRect().top;
  if (above < 0 || above > list.clientHeight - entry.offsetHeight) list.scrollTop += above;
  const article = document.getElementById(entry.dataset.sample);
  // A scene's references are stored once, however many of its samples are here.
  const references = article.querySelector(".references");
  references.replaceChildren(document.getElementById(references.dataset.scene).content.cloneNode(true));
  article.hidden = false;
  spreadTags();
}

/** Moves each name tag into the frame, and then along it until it covers no other. */
function spreadTags() {
  const placed = [];
  for (const tag of document.querySelectorAll("article:not([hidden]) .frame text")) {
    tag.removeAttribute("transform");
    const frame = tag.ownerSVGElement.getBoundingClientRect(), box = tag.getBoundingClientRect();
    const left = Math.min(box.left, frame.right - box.width), right = left + box.width;
    const step = (box.height + 1) * (box.top < frame.top + frame.height / 2 ? 1 : -1);
    let top = Math.max(box.top, frame.top);
    while (placed.some((other) => other.left < right && left < other.right && Math.abs(other.top - top) < box.height)) top += step;
    tag.setAttribute("transform", `translate(${left - box.left} ${top - box.top})`);
    placed.push({ left, right, top });
  }
}

const nameOf = (option) => option.dataset.name ?? option.value;

/** The filters and the sample are in the address, so that they can be linked to and outlive a reload. */
function remember(how) {
  const state = new URLSearchParams(filters.filter((each) => each.value).map((each) => [each.name, nameOf(each.selectedOptions[0])]));
  if (current) state.set("sample", current.dataset.id);
  history[how](null, "", `#${state}`);
}

function restore() {
  const isSection = location.hash && !location.hash.includes("=");
  if (isSection && current) return remember("replaceState");
  const state = new URLSearchParams(location.hash.slice(1));
  for (const select of filters) {
    select.selectedIndex = Math.max(0, [...select.options].findIndex((option) => nameOf(option) === state.get(select.name)));
  }
  filter(entries.find((entry) => entry.dataset.id === state.get("sample")));
}

function filter(wanted) {
  for (const entry of entries) {
    entry.hidden = filters.some((select) => select.value && select.value !== entry.dataset[select.name]);
  }
  const matching = entries.filter((entry) => !entry.hidden);
  document.getElementById("matching").textContent = matching.length.toLocaleString("en");
  show(matching.includes(wanted) ? wanted : matching[0]);
}

function silence() {
  for (const audio of document.querySelectorAll("audio")) audio.pause();
}

for (const select of filters) select.addEventListener("change", () => (filter(current), remember("pushState")));
for (const entry of entries) entry.addEventListener("click", () => (show(entry), remember("replaceState")));

document.getElementById("list").addEventListener("keydown", (event) => {
  const matching = entries.filter((entry) => !entry.hidden);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!step) return;
  const next = matching[Math.max(0, Math.min(matching.indexOf(event.target) + step, matching.length - 1))];
  event.preventDefault();
  next.focus();
  next.click();
});

document.getElementById("sample").addEventListener("click", (event) => {
  if (!event.target.matches(".play")) return;
  const audio = event.target.nextElementSibling;
  const wasPlaying = !audio.paused;
  silence();
  audio.currentTime = 0;
  if (!wasPlaying) audio.play();
});

for (const select of filters) select.autocomplete = "off"; // Or the browser would put back a value of its own.
for (const name of ["hashchange", "pageshow"]) addEventListener(name, restore);
addEventListener("resize", spreadTags);
addEventListener("load", spreadTags);
document.getElementById("sample").addEventListener("load", spreadTags, true);
restore();
if (location.hash.includes("sample=")) document.getElementById("samples").scrollIntoView();
