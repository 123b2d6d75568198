const STORED_KEY = "duehook.key";
/** When the user last signed out. A tab keeps a copy, and is signed out once that differs. */
const SIGNED_OUT = "duehook.signed-out";
const SCOPES = ["read", "write", "manage"];

/** @typedef {Api.Me | "operator"} Identity */

/** Who is signed in. The key lasts as long as the tab, unless the user asks to keep it. */
export const session = {
  key:
    (isOutdated() ? null : sessionStorage.getItem(STORED_KEY)) ?? localStorage.getItem(STORED_KEY),
  /** @type {Identity | null} */
  me: null,
  /** @type {((notice?: string) => void) | null} */
  onEnd: null,

  /**
   * @param {string} key
   * @param {Identity} me
   * @param {boolean} keep
   */
  begin(key, me, keep) {
    (keep && me !== "operator" ? localStorage : sessionStorage).setItem(STORED_KEY, key);
    Object.assign(this, { key, me });
  },

  /** @param {string} [notice] Why, unless the user asked for it. */
  end(notice) {
    for (const storage of [sessionStorage, localStorage]) {
      if (storage.getItem(STORED_KEY) === this.key) storage.removeItem(STORED_KEY);
    }
    Object.assign(this, { key: null, me: null });
    this.onEnd?.(notice);
  },

  /** Ends the session of every tab, whichever key it has. */
  signOut() {
    localStorage.removeItem(STORED_KEY);
    localStorage.setItem(SIGNED_OUT, String(Date.now()));
    catchUp();
    this.end();
  },

  /** @param {Api.Scope} scope */
  may(scope) {
    if (this.me === "operator") return true;
    return this.me !== null && SCOPES.indexOf(this.me.scope) >= SCOPES.indexOf(scope);
  },

  /** Null for the operator. */
  get caller() {
    return this.me === "operator" ? null : this.me;
  },
};

catchUp();
// A page that comes back from the browser's history has missed the events in between.
for (const event of ["storage", "pageshow"]) {
  addEventListener(event, () => {
    if (!isOutdated()) return;
    catchUp();
    if (session.key) session.end("You signed out in another tab.");
  });
}

function isOutdated() {
  return (sessionStorage.getItem(SIGNED_OUT) ?? "") !== (localStorage.getItem(SIGNED_OUT) ?? "");
}

function catchUp() {
  if (!isOutdated()) return;
  sessionStorage.removeItem(STORED_KEY);
  sessionStorage.setItem(SIGNED_OUT, localStorage.getItem(SIGNED_OUT) ?? "");
}
