// What the page knows of the station, kept up to date by the event stream.

import { get } from "./api.js";

const RECONNECT_MS = 3000;

export const state = { status: null, classes: [], connected: true };

const topics = new EventTarget();
let stream = null;

/** Listen for "state", or for a type of message on the event stream. */
export function subscribe(topic, listener) {
  topics.addEventListener(topic, () => listener());
}

const announce = (topic) => topics.dispatchEvent(new Event(topic));

/** Wrap `load` so that calls run one at a time, and a slow answer cannot overwrite a newer one. */
export function inTurn(load) {
  let running = Promise.resolve();
  let waiting = null;
  const start = () => {
    waiting = null;
    running = load();
    return running;
  };
  return () => (waiting ??= running.then(start, start));
}

export const refresh = inTurn(async () => {
  const [status, classes] = await Promise.all([get("status"), get("classes")]);
  const isNews = JSON.stringify(status) !== JSON.stringify(state.status) || !state.connected;
  Object.assign(state, { status, classes, connected: true });
  if (isNews) announce("state");
});

/** Follow the event stream. A hidden tab lets go of it, since a browser has few connections to one host. */
export function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource("events");
  stream.onopen = () => refresh().then(() => announce("unlabelled")); // messages may have been missed
  stream.onerror = () => {
    state.connected = false;
    announce("state");
    if (stream.readyState === EventSource.CLOSED) setTimeout(listen, RECONNECT_MS); // it was refused
  };
  stream.onmessage = (message) => {
    const { type } = JSON.parse(message.data);
    if (type === "classifier" || type === "camera") refresh();
    announce(type);
  };
}

export const labels = () => state.classes.map(({ label }) => label);

export const examplesOf = (label) => state.classes.find((known) => known.label === label)?.examples ?? [];

export const isDown = (camera) => camera.state === "dead" || camera.state === "frozen";
