// Sends requests to the coder API. An answer stays in this browser until the server has stored it.

/** `closed` is set where the study or the coder's access is the cause. An answer is then `kept` for another day. */
export class Refused extends Error {
  closed = null;
  kept = false;
}

const sleep = (milliseconds) =>
  new Promise((resume) => {
    setTimeout(resume, milliseconds);
    addEventListener("online", resume, { once: true });
  });

function attempt({ method, url, body }) {
  // Read each time, because signing in again changes it.
  const token = /(?:^|; )adjudica_csrf=([^;]*)/.exec(document.cookie)?.[1] ?? "";
  return fetch(url, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRFToken": token },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(20000),
  });
}

export class Outbox {
  /** `report(trouble)` is told "network", "login", or null once all is well. */
  constructor(prefix, report) {
    this.prefix = `${prefix}:`;
    this.report = report;
  }

  /** Tries until the server answers. Gives `{data, headers}`, or throws Refused. */
  async ask(request) {
    for (let wait = 1000; ; wait = Math.min(wait * 1.5, 8000)) {
      let trouble = "network";
      try {
        const reply = await attempt(request);
        if (reply.status === 401 || reply.status === 403 || reply.redirected) trouble = "login";
        else if (reply.status < 500) {
          const data = reply.status === 204 ? null : await reply.json();
          this.report(null);
          if (!reply.ok) throw Object.assign(new Refused(data.error.message), { closed: reply.headers.get("Adjudica-Closed") });
          return { data, headers: reply.headers };
        }
      } catch (error) {
        if (error instanceof Refused) throw error;
      }
      this.report(trouble);
      await sleep(wait);
    }
  }

  /** Like `ask`, but the request also survives a reload or a new sign-in. */
  async deliver(request) {
    const key = this.prefix + request.url;
    const forget = () => this.#store((storage) => storage.removeItem(key));
    this.#store((storage) => {
      // An answer and a skip of one assignment replace each other.
      storage.removeItem(key.endsWith("skip/") ? key.slice(0, -"skip/".length) : `${key}skip/`);
      storage.setItem(key, JSON.stringify(request));
    });
    try {
      const reply = await this.ask(request);
      forget();
      return reply;
    } catch (error) {
      if (error.closed) error.kept = true;
      else forget();
      throw error;
    }
  }

  /** What earlier pages could not deliver. */
  waiting() {
    const read = (storage) => Object.keys(storage).filter((key) => key.startsWith(this.prefix)).map((key) => JSON.parse(storage[key]));
    return this.#store(read) ?? [];
  }

  #store(use) {
    try {
      return use(localStorage);
    } catch {
      // Storage is switched off; the answer is then kept for as long as the page is open.
    }
  }
}
