// Asking for the token. The station answers with a cookie, which images can carry too.

import { request } from "./api.js";
import { h } from "./dom.js";
import { submit } from "./parts.js";
import { refresh } from "./store.js";

let problem = null;

async function signIn({ target }) {
  const headers = { Authorization: `Bearer ${target.elements.token.value.trim()}` };
  const isToken = /^Bearer [!-~]+$/.test(headers.Authorization); // a header cannot carry anything else
  try {
    problem = isToken ? await request("POST", "session", { headers }) : "That is not the token.";
  } catch (error) {
    problem = error.status === 401 ? "That is not the token." : error.message;
  }
  await refresh();
}

export function signInView() {
  const field = { name: "token", type: "password", autocomplete: "current-password", autofocus: true };
  return h(
    "main.sign-in",
    { key: "sign in" },
    h(
      "form.panel.stack",
      { onsubmit: signIn },
      h("img", { src: "page/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", "This station needs its token"),
      h("p.hint", "Whoever started the station chose it."),
      h("input", { ...field, "aria-label": "Token", required: true }),
      problem && h("p.notice.bad", { role: "alert" }, problem),
      submit("Sign in"),
    ),
  );
}
