// The review of a teacher's traces.

import { $, Steps, address, listen, make, once, perform, remember, request, toTop } from "./common.js";
import { playOrPause, showScene, who } from "./scene.js";

const editor = $("editor"), steps = new Steps();
let traces = [], current = 0, card;

const pathOf = (index) => `/traces/${traces[index].key}`;
const coloured = (text) => text.split(/\b(Player\d+)\b/).map((piece, n) => (n % 2 ? who(piece) : piece));
const realName = (player) => (player.name === player.label ? "" : ` (${player.name})`);
const draftKey = () => `draft of ${traces[current].key}`;

function nextUndecided(from) {
  const ahead = traces.findIndex((trace, index) => index >= from && !trace.decision);
  return ahead < 0 ? traces.findIndex((trace) => !trace.decision) : ahead;
}

async function show(index) {
  if (!traces[index]) return;
  card = await request(pathOf(index));
  current = index;
  traces[index].decision = card.decision;
  remember({ sample: card.sample_id });
  showProgress();
  showEvidence();
  showTrace();
  toTop();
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
  const path = pathOf(current), next = nextUndecided(current + 1);
  const named = (each) => ({ ...each, name: each.label });
  showScene({
    people: card.players.map((player) => ({ ...named(player), note: realName(player) })),
    turns: card.turns.map(named),
    boxes: card.boxes.map(named),
    clip: card.has_clip && `${path}/clip`,
    upcoming: next >= 0 && `${pathOf(next)}/clip`,
    reference: (...parts) => [path, ...parts].join("/"),
  });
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

function setEditing(editing) {
  const draft = localStorage.getItem(draftKey());
  editor.hidden = $("editing").hidden = !editing;
  $("reading").hidden = $("deciding").hidden = editing;
  $("draft").hidden = editing || draft === null;
  if (!editing) return editor.blur();
  editor.value = draft ?? card.reply;
  editor.focus();
  editor.selectionStart = editor.selectionEnd = editor.value.indexOf("\n</think>");
}

function keepDraft(text) {
  if (text === card.reply) localStorage.removeItem(draftKey());
  else localStorage.setItem(draftKey(), text);
}

/** Returns the step that puts `before` back. */
async function save(index, before, change) {
  const saved = await request(pathOf(index), { ...change, revision: before.revision }).catch(async (error) => {
    if (error.stale) await show(index);
    throw error;
  });
  traces[index].decision = saved.decision;
  return async () => {
    const reverse = await save(index, saved, { action: "restore", state: before.state });
    await show(index);
    return reverse;
  };
}

async function decide(action, text) {
  steps.add(await save(current, card, { action, text }));
  if (text !== undefined) localStorage.removeItem(draftKey());
  const next = nextUndecided(current + 1);
  await show(next < 0 ? current : next);
}

const READING = {
  a: () => once(() => decide("accept")),
  d: () => once(() => decide("discard")),
  e: () => setEditing(true),
  u: steps.undo,
  y: steps.redo,
  n: () => show(nextUndecided(current + 1)),
  ArrowLeft: () => show(current - 1),
  ArrowRight: () => show(current + 1),
  " ": playOrPause,
};

listen((key, modified) => {
  if (editor.hidden) return !modified && READING[key];
  if (key === "Enter") return modified && (() => once(() => decide("accept", editor.value)));
  return key === "Escape" ? () => setEditing(false) : key.startsWith("Arrow") && document.activeElement !== editor && READING[key];
});
editor.oninput = () => keepDraft(editor.value);
$("restore").onclick = () => (keepDraft(card.original), setEditing(true));
$("forget").onclick = () => (keepDraft(card.reply), setEditing(false));

async function open() {
  traces = await request("/traces");
  const linked = traces.findIndex((trace) => trace.sample_id === address().get("sample"));
  await show(linked < 0 ? Math.max(0, nextUndecided(0)) : linked);
}
addEventListener("hashchange", () => perform(open));
perform(open);
