// A channel's gloss websocket, with a promise for each request.

import { failure } from "./route.js";

export class Requests {
  #pending = new Map();
  #count = 0;

  constructor({ route, signal, onLost, onMessage }) {
    const { promise, resolve, reject } = Promise.withResolvers();
    this.firstStatus = promise;
    let reason = new Error("the connection closed");
    this.socket = route.socket();
    this.socket.onopen = () => this.socket.send(JSON.stringify({ type: "watch" }));
    this.socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "status") resolve();
      else if (message.type === "error" && !("id" in message)) reason = failure(message);
      else this.#settle(message);
      if (!signal.aborted) onMessage(message);
    };
    this.socket.onclose = ({ code }) => {
      if (code === 1009) reason = new Error("the request is too long");
      for (const request of this.#pending.values()) request.reject(reason);
      reject(reason);
      onLost(reason);
    };
    signal.addEventListener("abort", () => this.socket.close());
  }

  /** Resolves when it is accepted, with `plan`, `queue`, `delay`, `cancel()` and `ended`. */
  sign(glosses, options) {
    const [id, accepted, ended] = [++this.#count, Promise.withResolvers(), Promise.withResolvers()];
    const send = (message) => this.socket.send(JSON.stringify({ ...message, id }));
    // The caller need not wait for the end.
    ended.promise.catch(() => {});
    this.#pending.set(id, {
      accept: (message) => accepted.resolve({ ...message, ended: ended.promise, cancel: () => send({ type: "cancel" }) }),
      end: ended.resolve,
      reject: (error) => (accepted.reject(error), ended.reject(error)),
    });
    if (this.socket.readyState === WebSocket.OPEN) send({ ...options, type: "sign", glosses });
    else this.#settle({ id, type: "error", message: "the connection closed" });
    return accepted.promise;
  }

  #settle(message) {
    const request = this.#pending.get(message.id);
    if (message.type === "accepted") request.accept(message);
    if (!["done", "cancelled", "error"].includes(message.type)) return;
    this.#pending.delete(message.id);
    if (message.type === "error") request.reject(failure(message));
    else request.end(message.type);
  }
}
