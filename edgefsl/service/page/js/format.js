// Numbers and times as the page words them.

export const percent = (share, digits = 0) => `${Number((100 * share).toFixed(digits))}%`;

export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

/** The time of day, with the date unless it is today's. */
export function moment(time, timeStyle = "medium") {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle, dateStyle: isToday ? undefined : "short" });
}

export function ago(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  if (seconds < 2) return "just now";
  if (seconds < 120) return `${seconds} s ago`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min ago` : `${Math.round(seconds / 3600)} h ago`;
}

/** One of the station's messages, without frames' ids and advice for the command line. */
export function sentence(message) {
  const text = message
    .replace(/^(frame \d+ of .*? UTC|event \w+): it /, "that frame ")
    .replace(/[:;] [^:;]*(?<![\w-])--[a-z][^:;]*$/, "");
  const start = /^(the|a|an|no|there|it|its|this|that|only|with|under|too|every)\s/.test(text);
  return (start ? text[0].toUpperCase() + text.slice(1) : text).replace(/([^.?!])$/, "$1.");
}
