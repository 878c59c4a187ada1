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

const CLAUSE = /(?=[:;] |, (?:or|so) )/;
const NOT_FOR_THE_PAGE = /\s--[a-z]|^(:|, or) (calibrate|adapt)( again)?$|^: the classes are /;
// Any other first word may be the name of a class or a file, whose case matters.
const OPENING = /^(the|a|an|no|nothing|objects|regions|there|it|its|this|that|only|with|under|too|every)\s/;

/** One of the station's messages, without frames' ids, and up to its advice for the command line. */
export function sentence(message) {
  const clauses = message.replace(/^(frame \d+ of .*? UTC|event \w+): it /, "that frame ").split(CLAUSE);
  const end = clauses.findIndex((clause, index) => index > 0 && NOT_FOR_THE_PAGE.test(clause));
  const text = (end < 0 ? clauses : clauses.slice(0, end)).join("");
  return (OPENING.test(text) ? text[0].toUpperCase() + text.slice(1) : text).replace(/([^.?!])$/, "$1.");
}
