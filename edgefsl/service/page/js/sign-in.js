// Asking for the token. The service answers with a cookie, which images and the event stream can carry.

import { byId, onSubmit } from "./dom.js";

export function askForToken() {
  const dialog = byId("sign-in");
  dialog.oncancel = (event) => event.preventDefault();
  dialog.onsubmit = onSubmit(async ({ token }) => {
    const headers = { Authorization: `Bearer ${token.trim()}` };
    const response = await fetch("session", { method: "POST", headers });
    if (response.ok) location.reload();
    else dialog.querySelector(".problem").textContent = "That is not the token.";
  });
  dialog.showModal();
}
