// The page: joins a channel, and sends what is typed.

import { Completion } from "./completion.js";
import { play } from "./video.js";

const RETRY_MS = 1500;
const element = (id) => document.getElementById(id);
const query = new URLSearchParams(location.search);
const completion = new Completion(element("glosses"), element("completions"));
const getJson = async (path) => (await fetch(path)).json();
let send;

function say(text, isError = false) {
  element("message").textContent = text;
  element("message").classList.toggle("error", isError);
}

/** Returns the name of the channel: `main` has the first lexicon, and each other its own. */
async function loadLexicon() {
  const lexicons = await getJson("v1/lexicons");
  const name = query.get("lexicon") ?? lexicons[0].name;
  element("lexicon").replaceChildren(
    ...lexicons.map((each) => new Option(each.name, each.name, false, each.name === name)),
  );
  if (lexicons.some((each) => each.name === name)) {
    const lexicon = await getJson(`v1/lexicons/${encodeURIComponent(name)}`);
    completion.load(lexicon.entries, Object.keys(lexicon.pointing));
    element("description").textContent = lexicon.description ?? "";
    const known = lexicon.entries.filter((entry) => !entry.sensitive).map((entry) => entry.gloss);
    const example = ["HELLO", "MOMMY", "PLEASE", "BONJOUR", "MAMAN", "MERCI"].filter((g) => known.includes(g));
    element("glosses").placeholder = (example.length ? example : known).slice(0, 3).join(" ");
  }
  return query.get("channel") ?? (name === lexicons[0].name ? "main" : name.replace(/[^\w.-]/g, "-"));
}

function show(message, sent, transport) {
  if (message.type === "status") {
    element("gloss").textContent = message.gloss;
    if (transport) element("connection").textContent = `Live over ${transport}${message.degraded ? ", but slow" : ""}`;
  } else if (message.type === "accepted") {
    say(message.plan.map((item) => item.gloss + (item.as === "sign" ? "" : ` (${item.as})`)).join(" · "));
    // Refused text stays in the box, to be corrected.
    if (element("glosses").value === sent.get(message.id)) element("glosses").value = "";
  } else if (message.type === "error") {
    say(message.message, true);
  }
  sent.delete(message.id);
}

/** Runs until the connection is lost. */
async function watch() {
  const channel = encodeURIComponent(await loadLexicon());
  const channelUrl = (suffix, protocol = "http") => {
    const url = new URL(`v1/channels/${channel}${suffix}${location.search}`, location.href);
    return url.href.replace(/^http/, protocol);
  };
  const { promise: lost, resolve: onLost } = Promise.withResolvers();
  const sent = new Map();
  const socket = new WebSocket(channelUrl("", "ws"));
  let player;
  let count = 0;
  socket.onclose = onLost;
  socket.onmessage = ({ data }) => show(JSON.parse(data), sent, player?.transport);
  socket.onopen = () => {
    socket.send(JSON.stringify({ type: "watch" }));
    element("sign").disabled = false;
  };
  send = (glosses) => {
    sent.set(++count, glosses);
    socket.send(JSON.stringify({ type: "sign", id: count, glosses }));
  };
  try {
    player = await play(element("video"), channelUrl, onLost);
    element("connection").textContent = `Live over ${player.transport}`;
    window.onpagehide = player.stop;
    await lost;
  } finally {
    element("sign").disabled = true;
    element("gloss").textContent = "";
    socket.close();
    player?.stop();
  }
}

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  completion.close();
  if (element("glosses").value.trim()) send(element("glosses").value);
});
element("lexicon").addEventListener("change", ({ target }) => {
  location.search = new URLSearchParams({ lexicon: target.value });
});

for (;;) {
  const reason = await watch().catch((error) => error.message);
  element("connection").textContent = `Reconnecting… ${reason ?? ""}`;
  await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}
