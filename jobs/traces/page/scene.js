// The clip with its transcript, boxes and looks, and the people in it.

import { $, make, request } from "./common.js";

const COLOURS = 16;
const CLIP_DELAY_MS = 200; // Paging quickly must not queue a conversion for every clip that is passed.
const LAST_FRAME_S = 0.1; // Whole people are found in the last frame alone.
const FACE_S = 0.25; // A face's box holds this long on either side of its time.

const clip = $("clip"), voice = new Audio();
const play = (medium) => medium.play().catch(() => {}); // A browser may hold sound back until the first key.
let scene = { people: [], turns: [], boxes: [] }, clipTimer;

export function colour(name) {
  const number = scene.people.find((person) => person.name === name)?.colour;
  return number < COLOURS && number !== null ? `c${number}` : "";
}
export const who = (name) => make("bdi", { className: `who ${colour(name)}` }, name ?? "Unknown");
export const playOrPause = () => void (clip.paused ? play(clip) : clip.pause());

/** `next` has people, turns, boxes, faces, looks, its `clip` or `noClip`, and `reference(kind, person, number)`. */
export function showScene(next) {
  const isSame = next.clip && next.clip === scene.clip;
  scene = { faces: [], looks: [], ...next };
  $("players").replaceChildren(...scene.people.map(figure));
  $("turns").replaceChildren(...(scene.turns.length ? scene.turns.map(turn) : ["There is none."]));
  if (isSame) return follow();
  clearTimeout(clipTimer);
  voice.pause();
  clip.removeAttribute("src");
  clip.load();
  $("screen").hidden = true;
  $("looks").replaceChildren();
  $("no-clip").textContent = scene.clip ? "Preparing the clip…" : (scene.noClip ?? "This sample has no recording.");
  $("no-clip").classList.toggle("waiting", Boolean(scene.clip));
  if (scene.clip) clipTimer = setTimeout(() => (clip.src = scene.clip), CLIP_DELAY_MS);
}

function figure(person, index) {
  const files = (kind, count) => Array.from({ length: count }, (_, n) => scene.reference(kind, index, n));
  const listen = (src) => make("button", {
    ariaLabel: `Play ${person.name}'s voice`,
    onclick: () => (clip.pause(), play(Object.assign(voice, { src }))),
  }, "▶ voice");
  return make(
    "figure",
    { className: colour(person.name) },
    ...files("image", person.images).map((src) => make("img", { src, alt: `${person.name}'s reference` })),
    make("figcaption", {}, who(person.name), person.note ?? "", ...files("voice", person.voices).map(listen)),
  );
}

function turn({ name, start, text }) {
  const from = Math.max(0, start), time = make("span", { className: "quiet" }, `${from.toFixed(1)} s`);
  const onclick = () => scene.clip && play(Object.assign(clip, { currentTime: from }));
  return make("button", { onclick }, time, who(name), make("span", { dir: "auto" }, text));
}

function outline({ name, box: [left, top, right, bottom], speaking }) {
  const tag = make("span", {}, name ?? "Unknown");
  const element = make("div", { className: `${colour(name)} ${speaking > 0.5 ? "speaking" : ""}` }, tag);
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [side, share] of Object.entries(sides)) element.style[side] = `${100 * share}%`;
  return element;
}

function facesAt(time) {
  const near = scene.faces.filter((face) => Math.abs(face.time - time) <= FACE_S);
  const nearest = Math.min(...near.map((face) => Math.abs(face.time - time)));
  return near.filter((face) => Math.abs(face.time - time) === nearest);
}

function arrow(look, shown) {
  const [from, to] = [look.participant, look.target].map((name) => shown.find((each) => each.name === name)?.box);
  if (!from || !to) return [];
  const centre = ([left, top, right, bottom]) => [(left + right) * clip.clientWidth / 2, (top + bottom) * clip.clientHeight / 2];
  const [[x, y], [toX, toY]] = [centre(from), centre(to)], line = make("i", { className: colour(look.participant) });
  const length = Math.hypot(toX - x, toY - y) - (to[2] - to[0]) * clip.clientWidth / 2;
  Object.assign(line.style, { left: `${x}px`, top: `${y}px`, width: `${length}px`, rotate: `${Math.atan2(toY - y, toX - x)}rad` });
  return [line];
}

/** Moves each name tag down until it covers no other. */
function spread(tags) {
  const placed = [];
  for (const tag of tags) {
    const { left, right, top, height } = tag.getBoundingClientRect();
    let y = top;
    while (placed.some((other) => other.left < right && left < other.right && Math.abs(other.y - y) < height)) y += height;
    tag.style.top = `${y - top}px`;
    placed.push({ left, right, y });
  }
}

function follow() {
  const time = clip.currentTime, isLast = time >= clip.duration - LAST_FRAME_S;
  const shown = isLast && scene.boxes.length ? scene.boxes : facesAt(time);
  const looks = scene.looks.filter((look) => look.start <= time && time <= look.end + LAST_FRAME_S);
  $("boxes").replaceChildren(...shown.map(outline), ...looks.flatMap((look) => arrow(look, shown)));
  spread($("boxes").querySelectorAll("span"));
  $("looks").replaceChildren(...looks.map((look) => make("span", {}, who(look.participant), " looks at ", who(look.target))));
  scene.turns.forEach(({ start, end }, number) => {
    const until = end ?? scene.turns[number + 1]?.start ?? Infinity;
    $("turns").children[number].ariaCurrent = start <= time && time <= until + LAST_FRAME_S ? "true" : null;
  });
}

clip.onplay = function everyFrame() {
  follow();
  if (!clip.paused) requestAnimationFrame(everyFrame);
};
clip.onseeked = clip.ontimeupdate = follow;

clip.onloadeddata = () => {
  $("screen").hidden = false;
  $("boxes").hidden = !clip.videoWidth;
  $("no-clip").textContent = "";
  follow();
  play(clip);
  if (scene.upcoming) fetch(scene.upcoming, { headers: { Range: "bytes=0-0" } }).catch(() => {});
};

clip.onerror = async () => {
  const shown = scene;
  const why = await request(clip.src).catch((error) => (error instanceof SyntaxError ? "This browser cannot play WebM." : error.message));
  if (shown === scene) $("no-clip").textContent = `The clip cannot be played: ${why}`;
};
