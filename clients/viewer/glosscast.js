// <glosscast-signer>: a channel's video and captions, in any page. docs/clients.md describes it.

import { Captions } from "./captions.js";
import { Requests } from "./requests.js";
import { Route } from "./route.js";
import { play } from "./video.js";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 5000;
const SIGN_WAIT_MS = 10000;
const ROUTE_ATTRIBUTES = ["server", "channel", "token", "lexicon", "signer", "background"];

// Adopted, which a page's Content-Security-Policy allows where it would forbid a <style>.
const style = new CSSStyleSheet();
style.replaceSync(`
  :host { display: inline-grid; grid-template: minmax(0, 1fr) auto / minmax(0, 1fr); width: 640px; max-width: 100%;
    color: #fff; background: #10151b; font-family: system-ui, sans-serif; container-type: inline-size; }
  :host([hidden]) { display: none; }
  ::slotted(video) { grid-area: 1 / 1; width: 100%; height: 100%; aspect-ratio: auto 4 / 3; }
  p { margin: 0; text-align: center; overflow-wrap: anywhere; }
  #gloss { font-size: clamp(1rem, 4cqw, 3.5rem); font-weight: 600; line-height: 1.8; min-height: 1.8em; }
  :host([captions="off"]) #gloss { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
  #notice { grid-area: 1 / 1; place-self: center; z-index: 1; }
  #notice:not(:empty) { margin: 1em; padding: 0.5em 1em; border-radius: 6px; background: #10151b; }
`);

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export class GlosscastSigner extends HTMLElement {
  static observedAttributes = [...ROUTE_ATTRIBUTES, "transport"];

  state = "connecting";
  video = make("video", { autoplay: true, muted: true, playsInline: true, ariaLabel: "The signer" });
  // Under the picture, where it cannot hide a hand.
  #caption = make("p", { id: "gloss", part: "caption", ariaLive: "polite" });
  #notice = make("p", { id: "notice", part: "notice", role: "status" });
  #requests = Promise.withResolvers();
  #running;

  constructor() {
    super();
    const shadow = this.attachShadow({ mode: "open" });
    shadow.adoptedStyleSheets = [style];
    shadow.append(make("slot"), this.#notice, this.#caption);
  }

  get route() {
    const given = Object.fromEntries(ROUTE_ATTRIBUTES.map((name) => [name, this.getAttribute(name)]));
    return new Route({ ...given, server: given.server ?? new URL("..", import.meta.url).href });
  }

  /** Waits for the connection, if need be. */
  async sign(glosses, options = {}) {
    const late = new Promise((_, reject) => setTimeout(reject, SIGN_WAIT_MS, new Error("there is no connection")));
    return (await Promise.race([this.#requests.promise, late])).sign(glosses, options);
  }

  connectedCallback() {
    this.replaceChildren(this.video);
    this.#restart();
  }

  disconnectedCallback() {
    this.#running?.abort();
  }

  attributeChangedCallback(name, before, after) {
    if (before !== after && this.isConnected) this.#restart();
  }

  async #restart() {
    this.#running?.abort();
    const { signal } = (this.#running = new AbortController());
    // Lets several attributes be set at once.
    await null;
    let wait = FIRST_RETRY_MS;
    if (!signal.aborted) this.#become("connecting", "Connecting…");
    while (!signal.aborted) {
      const attempt = new AbortController();
      const error = await this.#connect(AbortSignal.any([signal, attempt.signal])).catch((error) => error);
      attempt.abort();
      if (signal.aborted) return;
      wait = this.state === "live" ? FIRST_RETRY_MS : Math.min(2 * wait, LONGEST_RETRY_MS);
      this.#show("");
      this.#become("reconnecting", `Reconnecting: ${error?.message ?? "the video stopped"}`, { error });
      // Spread out, so that a restarted server does not get all its screens back at once.
      await new Promise((resolve) => setTimeout(resolve, wait * (0.5 + Math.random() / 2)));
    }
  }

  /** Runs until the connection is lost, and resolves with why. */
  async #connect(signal) {
    const { route, video } = this;
    const { promise: lost, resolve: onLost } = Promise.withResolvers();
    const { ice_servers: iceServers, sign: maySign } = await route.json("rights");
    signal.throwIfAborted();
    const captions = new Captions((gloss) => signal.aborted || this.#show(gloss));
    const onMessage = (message) => {
      if (message.type === "status") captions.add(message);
      this.#tell(message.type === "status" ? "status" : "reply", message);
    };
    const requests = new Requests({ route, signal, onLost, onMessage });
    await requests.firstStatus;
    signal.throwIfAborted();
    this.#requests.resolve(requests);
    signal.addEventListener("abort", () => (this.#requests = Promise.withResolvers()));
    addEventListener("pagehide", () => onLost(), { signal });
    const onFrame = (ticks) => captions.frame(ticks);
    const transport = await play({ video, route, iceServers, signal, onLost, onFrame }, this.getAttribute("transport"));
    signal.throwIfAborted();
    this.#become("live", "", { transport, maySign });
    return lost;
  }

  #show(gloss) {
    if (!gloss && !this.#caption.textContent) return;
    this.#caption.textContent = gloss;
    this.#tell("gloss", { gloss });
  }

  #become(state, notice, detail) {
    this.state = state;
    if (this.#notice.textContent !== notice) this.#notice.textContent = notice;
    this.#tell("state", { state, ...detail });
  }

  #tell(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

customElements.define("glosscast-signer", GlosscastSigner);
