// All that comes from the corpus or the teacher enters the page as text nodes, never as markup.

const COLOURS = 8;
const CLIP_DELAY_MS = 200; // Paging quickly must not queue a conversion for every clip that is passed.

const $ = (id) => document.getElementById(id);
const clip = $("clip"), editor = $("editor"), voice = new Audio();
const undoable = [];
let traces = [], current = 0, card, busy = false, clipTimer;

async function request(path, decision) {
  const options = decision && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(decision) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("the server does not answer. Run `mmsi review` again");
  });
  const content = await response.json();
  if (!response.ok) throw new Error(content.error);
  return content;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const pathOf = (index) => `/traces/${traces[index].key}`;
const colour = (label) => (label ? `c${label.match(/\d+/)[0] % COLOURS}` : "");
const who = (label) => make("span", { className: `who ${colour(label)}` }, label ?? "Unknown");
const coloured = (text) => text.split(/\b(Player\d+)\b/).map((piece, n) => (n % 2 ? who(piece) : piece));
const realName = (player) => (player.name === player.label ? "" : ` (${player.name})`);
const play = (medium) => medium.play().catch(() => {}); // A browser may hold sound back until the first key.

function nextUndecided(from) {
  const ahead = traces.findIndex((trace, index) => index >= from && !trace.decision);
  return ahead < 0 ? traces.findIndex((trace) => !trace.decision) : ahead;
}

async function show(index) {
  if (!traces[index]) return;
  card = await request(pathOf(index));
  current = index;
  traces[index].decision = card.decision;
  showProgress();
  showEvidence();
  showTrace();
  showClip();
}

function showProgress() {
  const count = (decision) => traces.filter((trace) => trace.decision === decision).length;
  $("sample").textContent = card.sample_id;
  Object.assign($("decision"), { textContent: card.decision ?? "undecided", className: card.decision ?? "" });
  $("tally").textContent = ["accepted", "edited", "discarded"].map((name) => `${count(name)} ${name}`).join(" · ");
  Object.assign($("progress"), { max: traces.length, value: traces.length - count(null) });
  $("place").textContent = `${current + 1} of ${traces.length}`;
  $("finished").hidden = count(null) > 0;
}

function showEvidence() {
  $("players").replaceChildren(...card.players.map(playerFigure));
  $("turns").replaceChildren(...(card.turns.length ? card.turns.map(turn) : ["The teacher was given none."]));
  $("boxes").replaceChildren(...card.boxes.map(outline));
}

function playerFigure(player, index) {
  const files = (kind, count) => Array.from({ length: count }, (_, n) => `${pathOf(current)}/${kind}/${index}/${n}`);
  const listen = (src) => make("button", { onclick: () => (clip.pause(), play(Object.assign(voice, { src }))) }, "▶ voice");
  return make(
    "figure",
    { className: colour(player.label) },
    ...files("image", player.images).map((src) => make("img", { src, alt: `${player.label}'s reference` })),
    make("figcaption", {}, who(player.label), realName(player), ...files("voice", player.voices).map(listen)),
  );
}

function turn({ label, start, text }) {
  const time = make("span", { className: "quiet" }, `${start.toFixed(1)} s`);
  return make("button", { onclick: () => play(Object.assign(clip, { currentTime: start })) }, time, who(label), make("span", {}, text));
}

function outline({ label, box: [left, top, right, bottom] }) {
  const element = make("div", { className: colour(label) }, make("span", {}, label ?? "Unknown"));
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [side, share] of Object.entries(sides)) element.style[side] = `${100 * share}%`;
  return element;
}

function showTrace() {
  const word = card.task === "sti" ? "you" : (card.pronoun ?? "he” or “she");
  const meant = card.players.find((player) => player.label === card.answer);
  const named = meant ? [who(meant.label), realName(meant)] : ["no single other player"];
  $("question").replaceChildren(`By “${word}” the last speaker means `, ...named, ".");
  $("think").replaceChildren(...card.think.split(/\n+/).map((line) => make("p", {}, ...coloured(line))));
  $("cue").replaceChildren(...coloured(card.cue));
  $("original").textContent = card.original;
  $("before").hidden = card.reply === card.original;
  setEditing(false);
}

function showClip() {
  clearTimeout(clipTimer);
  voice.pause();
  clip.removeAttribute("src");
  clip.load();
  $("screen").hidden = true;
  $("no-clip").textContent = card.has_clip ? "Preparing the clip…" : "This sample has no recording.";
  if (card.has_clip) clipTimer = setTimeout(() => (clip.src = `${pathOf(current)}/clip`), CLIP_DELAY_MS);
}

clip.onloadeddata = () => {
  $("screen").hidden = false;
  $("boxes").hidden = !clip.videoWidth;
  $("no-clip").textContent = "";
  play(clip);
  const next = nextUndecided(current + 1);
  if (next >= 0) fetch(`${pathOf(next)}/clip`, { headers: { Range: "bytes=0-0" } }).catch(() => {});
};

clip.onerror = async () => {
  const shown = card;
  const why = await request(clip.src).catch((error) => (error instanceof SyntaxError ? "This browser cannot play WebM." : error.message));
  if (shown === card) $("no-clip").textContent = `The clip cannot be played: ${why}`;
};

function setEditing(editing) {
  editor.hidden = $("editing").hidden = !editing;
  $("reading").hidden = $("deciding").hidden = editing;
  if (!editing) return editor.blur();
  editor.value = card.reply;
  editor.focus();
  editor.selectionStart = editor.selectionEnd = card.reply.indexOf("\n</think>");
}

async function save(index, decision) {
  const saved = await request(pathOf(index), decision).catch((error) => {
    throw new Error(`Not saved: ${error.message}`);
  });
  traces[index].decision = saved.decision;
}

async function decide(action, text) {
  const before = { action: { accepted: "accept", edited: "accept", discarded: "discard" }[card.decision] ?? "clear" };
  await save(current, { action, text });
  undoable.push([current, before.action === "accept" ? { ...before, text: card.reply } : before]);
  const next = nextUndecided(current + 1);
  await show(next < 0 ? current : next);
}

async function undo() {
  if (!undoable.length) return;
  await save(...undoable.at(-1));
  await show(undoable.pop()[0]);
}

const READING = {
  a: () => decide("accept"),
  d: () => decide("discard"),
  e: () => setEditing(true),
  u: undo,
  n: () => show(nextUndecided(current + 1)),
  ArrowLeft: () => show(current - 1),
  ArrowRight: () => show(current + 1),
  " ": () => void (clip.paused ? play(clip) : clip.pause()),
};
const EDITING = { Enter: () => decide("accept", editor.value), Escape: () => setEditing(false) };

// One action at a time, so that a second key never decides a trace that has not been seen.
async function perform(action) {
  if (busy || !action) return;
  document.body.ariaBusy = busy = true;
  $("problem").textContent = "";
  try {
    await action();
  } catch (error) {
    $("problem").textContent = `${error.message}.`;
  }
  document.body.ariaBusy = busy = false;
}

function actionOf({ key, ctrlKey, metaKey, altKey, isComposing }) {
  const modified = ctrlKey || metaKey || altKey;
  if (editor.hidden) return !modified && READING[key.length === 1 ? key.toLowerCase() : key];
  return !isComposing && (key !== "Enter" || modified) && EDITING[key];
}

// While capturing, so that the player's own keys do not act as well.
addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat || event.key.startsWith("Arrow")) perform(action);
}, true);
addEventListener("beforeunload", (event) => !editor.hidden && editor.value !== card.reply && event.preventDefault());
for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => perform((editor.hidden ? READING : EDITING)[button.dataset.key]);
}
$("restore").onclick = () => Object.assign(editor, { value: card.original }).focus();

perform(async () => {
  traces = await request("/traces");
  await show(Math.max(0, nextUndecided(0)));
});
