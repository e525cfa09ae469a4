// What becomes of marks when their text is changed or searched again. Offsets count code points.

// Those beside the changed stretch move with their words, and one that holds it keeps what is typed into it.
// One inside it stays if its words are still there.
export function moved(spans, before, after) {
  let [head, tail] = [0, 0];
  const shortest = Math.min(before.length, after.length);
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const shift = after.length - before.length;
  const isTyped = (at) => at >= head && at < after.length - tail && /[\p{L}\p{N}]/u.test(after[at]);
  const placed = (span, start, end) => {
    while (isTyped(end)) end++;
    while (isTyped(start - 1)) start--;
    return after.slice(start, end).join("").trim() ? [{ ...span, start, end }] : [];
  };
  return spans.flatMap((span) => {
    if (span.end <= head) return placed(span, span.start, span.end);
    if (span.start >= before.length - tail) return placed(span, span.start + shift, span.end + shift);
    if (span.start <= head && span.end >= before.length - tail) return placed(span, span.start, span.end + shift);
    const same = occurrences(after.join(""), before.slice(span.start, span.end).join(""));
    const [nearest] = same.toSorted((one, other) => Math.abs(one.start - span.start) - Math.abs(other.start - span.start));
    return nearest ? [{ ...span, ...nearest }] : [];
  });
}

// What a person marked, kept or unmarked outranks what is found.
export function withFound(spans, found) {
  const own = spans.filter(({ isByHand }) => isByHand);
  return [...own, ...found.filter((other) => !own.some((span) => span.start <= other.start && other.end <= span.end))];
}

export function occurrences(text, wanted) {
  const found = [];
  for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length)) {
    found.push(between(text.slice(0, at), wanted));
  }
  return found;
}

export function between(before, wanted) {
  const start = Array.from(before).length;
  return { start, end: start + Array.from(wanted).length };
}
