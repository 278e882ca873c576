// The way to a server and one of its channels.

export class Route {
  constructor({ server, channel, token, ...cast }) {
    this.base = new URL(server.replace(/\/?$/, "/"), location.href);
    this.channel = channel || "main";
    this.token = token;
    this.query = new URLSearchParams(Object.entries(cast).filter(([, value]) => value));
  }

  channelPath(suffix = "") {
    return `channels/${encodeURIComponent(this.channel)}${suffix}?${this.query}`;
  }

  /** Rejects with the server's own error, which has a `code`. */
  async fetch(path, options = {}) {
    const headers = { ...options.headers, ...(this.token && { Authorization: `Bearer ${this.token}` }) };
    const response = await fetch(new URL(`v1/${path}`, this.base), { ...options, headers }).catch(() => {
      throw new Error("the server cannot be reached, or does not allow this page");
    });
    if (response.ok) return response;
    throw failure(await response.json().catch(() => ({ message: `HTTP ${response.status}` })));
  }

  async json(path) {
    return (await this.fetch(path)).json();
  }

  socket(suffix) {
    const url = new URL(`v1/${this.channelPath(suffix)}`, this.base).href.replace(/^http/, "ws");
    // A subprotocol can hold only letters, digits and a few signs.
    const escaped = encodeURIComponent(this.token ?? "").replaceAll("(", "%28").replaceAll(")", "%29");
    return new WebSocket(url, this.token ? ["glosscast", `token.${escaped}`] : []);
  }
}

export function failure({ message, code, suggestions = [] }) {
  return Object.assign(new Error(message), { code, suggestions });
}
