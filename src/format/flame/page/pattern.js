// Regular expressions that cannot freeze the page. The browser's own take exponential time over
// such as (\w+_?)+lock$, and cannot be stopped. Here no state is tried twice at one place.
/* exported Pattern, PatternError */
'use strict';

const MOST_STATES = 5000;
const LONGEST_SEARCH_MS = 2000;
const PATTERN_TOKEN = new RegExp([
  /\[(?:\\.|[^\]\\])*\]/, /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|c[a-zA-Z]|.)/,
  /\((?:\?(?:[:=!]|<[=!]|<[^>]+>))?/, /(?:[*+?]|\{\d+(?:,\d*)?\})\??/, /./,
].map(part => part.source).join('|'), 'gs');

// Its message is for the reader.
class PatternError extends Error {}

// [least, most] if the token is a quantifier.
function repeatsOf(token = '') {
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)\}/.exec(token) || [];
  if (least) return [Number(least), comma ? Number(most || Infinity) : Number(least)];
  return { '*': [0, Infinity], '+': [1, Infinity], '?': [0, 1] }[token[0]];
}

// Takes tokens up to the group's end. Gives its alternatives, each a list of terms.
function parseGroup(tokens) {
  const choices = [[]];
  for (let token; (token = tokens.shift()) && token !== ')';) {
    if (/^\\[1-9k]/.test(token)) throw new PatternError('Back-references are not supported');
    if (token === '|') {
      choices.push([]);
      continue;
    }
    const term = { token, choices: token[0] === '(' && parseGroup(tokens) };
    term.repeats = repeatsOf(tokens[0]) ? repeatsOf(tokens.shift()) : [1, 1];
    choices[choices.length - 1].push(term);
  }
  return choices;
}

// A state leads to its next ones: over a character that it accepts, or where its condition holds.
class Pattern {
  // Throws SyntaxError for what is no regex.
  constructor(source, flags) {
    this.flags = new RegExp(source, flags).flags;
    this.stateCount = 0;
    this.deadline = performance.now() + LONGEST_SEARCH_MS;
    this.first = this.group(parseGroup(source.match(PATTERN_TOKEN)), this.state({}), 1);
  }

  state(fields) {
    if (this.stateCount === MOST_STATES) throw new PatternError('The regex is too large');
    return { id: this.stateCount++, next: null, accepts: null, holds: null, ...fields };
  }

  // step is -1 in a lookbehind, which reads leftwards.
  group(choices, after, step) {
    const chain = terms => (step > 0 ? [...terms].reverse() : terms)
      .reduce((next, term) => this.repeated(term, next, step), after);
    return this.state({ next: choices.map(chain) });
  }

  repeated(term, after, step) {
    const [least, most] = term.repeats;
    let first = after;
    if (most === Infinity) {
      first = this.state({ next: [after] });
      first.next.push(this.single(term, first, step));
    }
    for (let i = least; i < most && most < Infinity; i++) {
      first = this.state({ next: [after, this.single(term, first, step)] });
    }
    for (let i = 0; i < least; i++) first = this.single(term, first, step);
    return first;
  }

  single({ token, choices }, after, step) {
    const next = [after];
    if (/^\(\?<?[=!]$/.test(token)) {
      const way = token.includes('<') ? -1 : 1;
      const first = this.group(choices, this.state({}), way);
      const holds = (text, at) => this.reaches(first, text, at, at, way) === token.endsWith('=');
      return this.state({ next, holds });
    }
    if (choices) return this.group(choices, after, step);
    const native = new RegExp(token, `${this.flags}y`);
    const holds = (text, at) => {
      native.lastIndex = at;
      return native.test(text);
    };
    if (/^(\^|\$|\\[bB])$/.test(token)) return this.state({ next, holds });
    const known = [];
    const accepts = code => {
      if (known[code] === undefined) known[code] = holds(String.fromCharCode(code), 0);
      return known[code];
    };
    return this.state({ next, accepts });
  }

  // Whether the last state is reached, if a match may begin anywhere from `from` to `lastStart`.
  reaches(first, text, from, lastStart, step) {
    if (performance.now() > this.deadline) throw new PatternError('The regex takes too long');
    const triedAt = new Array(this.stateCount).fill(-1);
    let here = [];
    let ahead = [];
    for (let at = from; ; at += step) {
      if (at === from || (step > 0 && at <= lastStart)) here.push(first);
      if (!here.length) return false;
      const code = text.charCodeAt(step > 0 ? at : at - 1);
      while (here.length) {
        const state = here.pop();
        if (triedAt[state.id] === at) continue;
        triedAt[state.id] = at;
        if (!state.next) return true;
        if (state.accepts) {
          if (code >= 0 && state.accepts(code)) ahead.push(state.next[0]);
        } else if (!state.holds || state.holds(text, at)) {
          for (const next of state.next) here.push(next);
        }
      }
      [here, ahead] = [ahead, here];
    }
  }

  test(text) {
    return this.reaches(this.first, text, 0, text.length, 1);
  }
}
