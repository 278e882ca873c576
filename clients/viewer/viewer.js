// The page: a signer, and the controls for it.

import { apply, asked } from "./address.js";
import { Completion } from "./completion.js";
import "./glosscast.js";
import { Vocabulary } from "./vocabulary.js";

const EXAMPLES = ["HELLO", "MOMMY", "PLEASE", "BONJOUR", "MAMAN", "MERCI"];
const element = (id) => document.getElementById(id);
const on = (id, event, action) =>
  element(id).addEventListener(event, async (happening) => {
    if (event === "submit") happening.preventDefault();
    try {
      await action();
    } catch (error) {
      say(error.message, true);
    }
  });

const signer = document.createElement("glosscast-signer");
const vocabulary = new Vocabulary(element("search"), element("signs"), element("count"), (gloss) =>
  sign([gloss]).catch((error) => say(error.message, true)),
);
const completion = new Completion(element("glosses"), element("completions"), vocabulary);
const unfinished = new Set();
let status, transport, maySign, phrase;

function say(text, isError = false) {
  element("message").textContent = text;
  element("message").classList.toggle("error", isError);
}

function remember(glosses) {
  phrase = glosses;
  element("repeat").disabled = element("download").disabled = !phrase;
}

async function sign(glosses) {
  const request = await signer.sign(glosses, { speed: Number(element("speed").value) });
  say(request.plan.map((item) => item.gloss + (item.as === "sign" ? "" : ` (${item.as})`)).join(" · "));
  remember(glosses);
  element("stop").disabled = !unfinished.add(request).size;
  request.ended
    .catch((error) => say(error.message, true))
    .finally(() => {
      unfinished.delete(request);
      // A disabled button would drop the keyboard's focus.
      if (!unfinished.size && document.activeElement === element("stop")) element("repeat").focus();
      element("stop").disabled = !unfinished.size;
    });
}

async function loadChoices() {
  const { route } = signer;
  const paths = ["lexicons", "signers", `lexicons/${encodeURIComponent(status.lexicon)}`];
  const [lexicons, signers, lexicon] = await Promise.all(paths.map((path) => route.json(path)));
  if (lexicon.name !== status.lexicon) return;
  for (const [kind, loaded] of Object.entries({ lexicon: lexicons, signer: signers })) {
    element(kind).replaceChildren(...loaded.map(({ name }) => new Option(name, name, false, name === status[kind])));
  }
  vocabulary.load(lexicon);
  element("description").textContent = lexicon.description ?? "";
  const known = vocabulary.search("").map(({ gloss }) => gloss);
  const example = EXAMPLES.filter((gloss) => known.includes(gloss));
  element("glosses").placeholder = (example.length ? example : known).slice(0, 3).join(" ");
}

function offerChoices() {
  if (maySign) loadChoices().catch((error) => say(error.message, true));
}

/** A channel keeps its cast, so each other choice is a channel of its own. */
function join() {
  const wanted = { token: sessionStorage.token, ...asked() };
  const choices = [wanted.lexicon, wanted.signer, wanted.background].filter(Boolean);
  apply(signer, { channel: choices.join(".").replace(/[^\w.-]/g, "-").slice(0, 64), ...wanted });
  element("captions").checked = wanted.captions !== "off";
}

function choose() {
  const query = new URLSearchParams(location.search);
  query.delete("channel");
  for (const kind of ["lexicon", "signer"]) query.set(kind, element(kind).value);
  history.pushState(null, "", `?${query}${location.hash}`);
  say("");
  join();
}

function showConnection(text) {
  if (element("connection").textContent !== text) element("connection").textContent = text;
}

signer.addEventListener("state", ({ detail }) => {
  ({ transport, maySign } = detail);
  element("unlock").hidden = detail.error?.code !== "unauthorised";
  showConnection(transport ? `Live over ${transport}` : detail.error ? "Reconnecting…" : "Connecting…");
  if (transport) document.body.classList.toggle("watching", !maySign);
  offerChoices();
});
signer.addEventListener("status", ({ detail }) => {
  const changed = ["lexicon", "signer"].filter((kind) => status?.[kind] !== detail[kind]);
  status = detail;
  // A sender can still choose the cast, and the same gloss is another sign in another lexicon.
  if (changed.includes("lexicon")) remember(null);
  if (changed.length) offerChoices();
  element("queue").textContent = status.queue > 1 ? `${status.queue} queued, about ${status.delay} s` : "";
  if (transport) showConnection(`Live over ${transport}${status.degraded ? ", but slow" : ""}`);
});

on("form", "submit", async () => {
  const glosses = element("glosses").value;
  completion.close();
  if (glosses.trim()) await sign(glosses);
  // Refused text stays in the box, to be corrected.
  if (element("glosses").value === glosses) element("glosses").value = "";
});
on("unlock", "submit", () => {
  sessionStorage.token = element("token").value.trim();
  history.replaceState(null, "", location.pathname + location.search);
  join();
});
on("repeat", "click", () => sign(phrase));
on("stop", "click", () => [...unfinished].reverse().forEach((request) => request.cancel()));
on("download", "click", async () => {
  const { lexicon, signer: name, background } = status;
  const body = JSON.stringify({ glosses: phrase, speed: Number(element("speed").value), lexicon, signer: name, background });
  const download = `${String(phrase).match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 60) ?? "phrase"}.mp4`;
  say("Making the video…");
  const href = URL.createObjectURL(await (await signer.route.fetch("render", { method: "POST", body })).blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
  say(`Saved as ${download}`);
});
on("fullscreen", "click", () => (signer.requestFullscreen ? signer.requestFullscreen() : signer.video.webkitEnterFullscreen()));
on("captions", "change", () => signer.setAttribute("captions", element("captions").checked ? "on" : "off"));
on("lexicon", "change", choose);
on("signer", "change", choose);
addEventListener("popstate", join);

join();
element("screen").append(signer);
