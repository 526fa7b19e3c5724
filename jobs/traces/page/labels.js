// The review of a labelling run.

import { $, Steps, address, listen, make, once, percent, perform, remember, request, toTop } from "./common.js";
import { playOrPause, showScene, who } from "./scene.js";

const QUEUES = {
  unsure: "The model's labels, least sure first; then the answers that fell short. Correcting these helps the corpus most.",
  audit: "Answers in a random order. Decide each in turn: a skipped one holds up the estimate below.",
  all: "Every question, in the order of the recordings.",
};
const steps = new Steps(), dialog = $("people");
let card, queue, figuresAsked = 0;

const url = (path, query) => `/labels/${path}?${new URLSearchParams(query)}`;
const choices = () => card.people.filter((person) => person.name !== card.speaker);
const count = (number) => number.toLocaleString("en");

async function show(sample, step = "") {
  const next = await request(url("card", { queue, step, ...(sample && { sample }) }));
  const moved = next.sample_id !== card?.sample_id;
  card = next;
  remember({ queue, sample: card.sample_id });
  showScene({
    ...card,
    clip: card.has_clip && url("clip", { sample: card.sample_id }),
    noClip: card.no_clip,
    upcoming: card.upcoming && url("clip", { sample: card.upcoming }),
    reference: (...parts) => url(parts.join("/"), { sample: card.sample_id, names: card.names_revision }),
  });
  showLabel();
  if (moved) toTop();
  showFigures().catch((error) => ($("estimate").textContent = error.message));
}

function showLabel() {
  $("sample").textContent = card.sample_id;
  Object.assign($("decision"), { textContent: card.decision ?? "undecided", className: card.decision ?? "" });
  $("place").textContent = card.place ? `${count(card.place)} of ${count(card.of)}` : "not in this list";
  $("finished").hidden = card.upcoming !== null;
  for (const button of $("queues").children) button.ariaPressed = button.value === queue;
  $("queue").textContent = QUEUES[queue];
  const word = card.task === "sti" ? "you" : (card.pronoun ?? "he” or “she");
  $("question").replaceChildren(`Whom does `, who(card.speaker), ` mean by “${word}”, in the last turn?`);
  const sure = card.confidence === null ? "" : `, ${percent(card.confidence)} sure`;
  $("proposal").replaceChildren("The model says ", card.model_answer ? who(card.model_answer) : "nobody here", `${sure}.`);
  $("outcome").textContent = card.outcome;
  $("choices").replaceChildren(...choices().map(choice));
  $("reasoning").textContent = card.reasoning ?? "";
}

function choice(person, number) {
  const chance = make("span", { className: "quiet" }, person.chance === null ? "" : percent(person.chance));
  const button = make("button", {}, number < 9 ? make("kbd", {}, `${number + 1}`) : "", who(person.name), " ", chance);
  button.dataset.key = number + 1;
  button.ariaPressed = Boolean(card.decision) && person.name === card.answer;
  return button;
}

async function showFigures() {
  const target = $("target").valueAsNumber / 100, asked = ++figuresAsked;
  const figures = await request(url("figures", target >= 0 && target <= 1 ? { target } : {}));
  if (asked !== figuresAsked) return;
  const { decisions, precision, audited, drawn_from, answers } = figures;
  $("tally").textContent = ["accepted", "changed", "rejected"].map((name) => `${count(decisions[name] ?? 0)} ${name}`).join(" · ");
  $("estimate").textContent = precision
    ? `${percent(precision.right / precision.of)} of the model's labels are right (95% interval: ` +
      `${percent(precision.low)} to ${percent(precision.high)}), by ${count(precision.right)} of ${count(precision.of)} audited.`
    : "No label is audited yet. Choose Random audit: some 100 decisions tell the precision to within 10 points.";
  $("audited").textContent = `${count(audited)} of ${count(drawn_from)} answers are audited.` +
    (drawn_from < answers ? ` ${count(answers - drawn_from)} more came from later recordings, which the audit does not cover yet.` : "");
  $("thresholds").replaceChildren(...Object.entries(figures.tasks).map(([task, { audited, threshold }]) => {
    const found = threshold
      ? `a confidence of ${threshold.confidence.toFixed(3)} keeps ${threshold.kept} of ${threshold.of} audited answers, ` +
        `${percent(threshold.precision)} of them right${threshold.with_margin ? "" : ", which may be luck. Audit more"}`
      : audited < figures.needed ? `${audited} audited, and a threshold needs ${figures.needed}` : "no confidence reaches it";
    return make("li", {}, `${{ sti: "“You”", pcr: "“He” and “she”" }[task]} (${task}): ${found}.`);
  }));
  $("option").textContent = `--target-precision ${$("target").value}%`;
  $("behind").textContent = figures.corpus_problem ?? "";
}

/** Returns the step that reverses the change. */
async function save(action, sample, revision, change) {
  const saved = await request(`/labels/${action}`, { sample, revision, ...change }).catch(async (error) => {
    if (error.stale) await show(sample).catch(() => {});
    throw error;
  });
  return async () => {
    const [back, earlier] = action === "rename" ? [action, { names: saved.state }] : ["restore", { state: saved.state }];
    const reverse = await save(back, sample, saved.revision, earlier);
    await show(sample);
    return reverse;
  };
}

const decide = (answer) => once(async () => {
  steps.add(await save("decide", card.sample_id, card.revision, { answer }));
  await show(card.sample_id, "open");
});

function personRow(person) {
  const others = card.people.filter((other) => other !== person && !other.erased);
  const lacksFace = person.voices && !person.images;
  const name = make("input", { value: person.name, ariaLabel: `Name of ${person.name}`, required: true });
  const describe = (other) => other.name + (other.images && !other.voices ? " (a face without a voice)" : "");
  const same = make(
    "select",
    { ariaLabel: `${person.name} is the same person as` },
    make("option", { value: "" }, lacksFace ? "Give this voice a face…" : "Merge with…"),
    ...others.map((other) => make("option", { value: other.name }, describe(other))),
  );
  const picture = person.images
    ? make("img", { alt: "", src: url(`image/${card.people.indexOf(person)}/0`, { sample: card.sample_id }) })
    : make("span", { className: "quiet" }, lacksFace ? "voice only" : "no picture");
  const parts = person.stands_for.length > 1 ? [make("input", { type: "checkbox" })] : [];
  const split = parts.map((box) => make("label", {}, box, ` Separate ${person.stands_for.join(" and ")} again`));
  return Object.assign(make("li", {}, picture, name, same, ...split), { person, name, same, split: parts[0] });
}

function openPeople() {
  const shown = `${card.scene} ${card.names_revision}`; // What was typed stays, until it is saved.
  if (dialog.dataset.shown !== shown) $("cast").replaceChildren(...card.people.filter((one) => !one.erased).map(personRow));
  dialog.dataset.shown = shown;
  $("scene").textContent = card.scene;
  $("people-problem").textContent = "";
  dialog.showModal();
}

async function savePeople() {
  const rows = [...$("cast").children], names = { ...card.names };
  const mergedInto = (row, seen = []) => {
    if (seen.includes(row)) return rows.find((each) => seen.slice(seen.indexOf(row)).includes(each));
    return row.same.value ? mergedInto(rows.find((each) => each.person.name === row.same.value), [...seen, row]) : row;
  };
  // Of those who are merged, a name that was just typed wins, and a voice keeps its name when it gets a face.
  const nameOf = (row) => {
    const group = [mergedInto(row), ...rows.filter((each) => mergedInto(each) === mergedInto(row))];
    const voiced = group.find((each) => each.person.voices);
    return (group.find((each) => each.name.value !== each.person.name) ?? voiced ?? group[0]).name.value.trim();
  };
  const kept = rows.filter((row) => mergedInto(row) === row).map(nameOf);
  const twice = kept.find((name, number) => kept.indexOf(name) < number);
  if (twice) throw new Error(`Two people would be called ${twice}. If they are one, merge them.`);
  for (const row of rows) for (const old of row.person.stands_for) names[old] = row.split?.checked ? old : nameOf(row);
  steps.add(await save("rename", card.sample_id, card.names_revision, { names }));
  dialog.close();
  await show(card.sample_id);
}

const KEYS = {
  a: () => decide(card.model_answer === card.speaker ? null : card.model_answer),
  r: () => decide(null),
  d: () => decide(null),
  p: openPeople,
  u: steps.undo,
  y: steps.redo,
  n: () => show(card.sample_id, "open"),
  ArrowLeft: () => show(card.sample_id, "back"),
  ArrowRight: () => show(card.sample_id, "next"),
  " ": playOrPause,
};

listen((key, modified) => {
  const chosen = card && choices()[key - 1];
  return card && !modified && (chosen ? () => decide(chosen.name) : KEYS[key]);
});
for (const button of $("queues").children) button.onclick = () => perform(() => ((queue = button.value), show()));
$("target").oninput = () => showFigures().catch(() => {});
$("close").onclick = () => dialog.close();
dialog.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  perform(() => savePeople().catch((error) => {
    if (error.stale) $("cast").replaceChildren(...card.people.filter((one) => !one.erased).map(keepingTyped()));
    $("people-problem").textContent = error.message;
  }));
};

function keepingTyped() {
  const typed = [...$("cast").children].filter((row) => row.name.value !== row.person.name);
  return (person) => {
    const row = personRow(person);
    row.name.value = typed.find((each) => each.person.colour === person.colour)?.name.value ?? person.name;
    return row;
  };
}

async function open() {
  queue = Object.hasOwn(QUEUES, address().get("queue")) ? address().get("queue") : "unsure";
  await show(address().get("sample")).catch(async (error) => {
    await show();
    throw error;
  });
}
addEventListener("hashchange", () => perform(open));
perform(open);
