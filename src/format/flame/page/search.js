// Which names a search finds.
/* exported findNames, searchFor */
/* global Pattern, PatternError */
'use strict';

// Markers and C++ operators are valid regexes too, which would match almost any name.
const NAME_LIKE = /^\[[a-z -]+\]$|operator[^\w.]+$/;
// No repeats, and one group at most. For these the browser's matcher is safe, and faster.
const CANNOT_BACKTRACK = /^(?!.*\\[1-9])[^*+?{(]*\(?[^*+?{(]*$/;

// The search that finds this name alone.
function searchFor(name) {
  return `^${name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
}

// { matches: a flag for each name, problem: why a regex was not used, if it must be said }
// The search is text if any name holds it, and otherwise may be a regex. Case counts only if there
// is a capital.
function findNames(names, search) {
  const heedsCase = /[A-Z]/.test(search.replace(/\\./g, ''));
  const folded = heedsCase ? names : names.map(name => name.toLowerCase());
  const holding = folded.map(name => name.includes(search));
  if (holding.includes(true) || NAME_LIKE.test(search)) return { matches: holding };
  const whole = search.slice(1, -1).replace(/\\(.)/g, '$1');
  if (searchFor(whole) === search) return { matches: folded.map(name => name === whole) };
  try {
    const Matcher = CANNOT_BACKTRACK.test(search) ? RegExp : Pattern;
    const pattern = new Matcher(search, heedsCase ? '' : 'i');
    return { matches: pattern.test('') ? holding : names.map(name => pattern.test(name)) };
  } catch (error) {
    return { matches: holding, problem: error instanceof PatternError && error.message };
  }
}
