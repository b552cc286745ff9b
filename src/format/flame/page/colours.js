// A frame's colour: its kind gives the range, and its name the place in it. In a diff, its change.
/* exported KINDS, MATCH_COLOUR, SAME_COLOUR, frameColour, waitColour, changeColour */
/* exported legendEntries */
/* global knowsNoise */
'use strict';

const MATCH_COLOUR = '#e879f9';
const NEW_COLOUR = 'hsl(42, 96%, 58%)';
const GONE_COLOUR = 'hsl(172, 50%, 58%)';
const SAME_COLOUR = '#dcdde0';

// By tag. The styles in the profile's data are added to it.
const KINDS = {
  w: { name: 'wait', hues: [246, 262], saturation: 78, lightness: 76 },
};
const KERNEL_WAIT = { hues: [246, 262], saturation: 32, lightness: 64 };
const WAKER = { hues: [142, 156], saturation: 56, lightness: 68 };
const KERNEL_WAKER = { hues: [142, 156], saturation: 22, lightness: 58 };
const UNNAMED = { hues: [20, 40], saturation: 22, lightness: 80 };

// FNV-1a.
function hashName(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

function shade(family, hueShare, lightShare) {
  const { hues: [first, last], saturation, lightness } = family;
  const hue = first + hueShare * (last - first);
  return `hsl(${hue}, ${saturation}%, ${lightness + 8 * lightShare}%)`;
}

function nameColour(family, name) {
  const hash = hashName(name);
  return shade(family, (hash & 1023) / 1023, (hash >>> 10 & 1023) / 1023);
}

function kindColour(kind, name) {
  return nameColour(KINDS[kind], name);
}

// Time off the CPU has hues that no other kind has.
function waitColour(kind, name) {
  return nameColour(kind === 'k' ? KERNEL_WAIT : KINDS.w, name);
}

function frameColour({ kind, name, isUnnamed, isOfWaker, total, offCpu }) {
  if (isOfWaker) return nameColour(kind === 'k' ? KERNEL_WAKER : WAKER, name);
  if (offCpu && offCpu === total) return waitColour(kind, name);
  return isUnnamed ? nameColour(UNNAMED, name) : kindColour(kind, name);
}

// share goes from -1 to 1.
function growthColour(share) {
  if (!share) return SAME_COLOUR;
  const size = Math.abs(share);
  const saturation = Math.min(85, 8 + 500 * size); // a change of a few percent is mostly noise
  return `hsl(${share > 0 ? 6 : 214}, ${saturation}%, ${88 - 52 * size / (1 + size)}%)`;
}

// measure is "self" or "total".
function changeColour(sums, measure) {
  if (!sums.totalBefore) return NEW_COLOUR;
  if (!sums.total) return GONE_COLOUR;
  const change = sums[measure] - sums[`${measure}Before`];
  return growthColour(change / Math.max(sums.total, sums.totalBefore));
}

// [name, CSS background] for each colour that the profile may show.
function legendEntries(profile) {
  if (profile.info.isDiff) {
    const noise = `linear-gradient(${growthColour(0.8)} 33%, ${SAME_COLOUR} 0)`;
    return [['grew', growthColour(0.8)], ['shrank', growthColour(-0.8)], ['same', SAME_COLOUR],
      ['new', NEW_COLOUR], ['gone', GONE_COLOUR],
      ...knowsNoise(profile.info) ? [['≈ within noise', noise]] : []];
  }
  const hasWork = profile.isWall || !profile.hasWaits;
  const families = Object.keys(KINDS)
    .filter(kind => hasWork && kind !== 'w' && profile.kinds.includes(kind))
    .map(kind => [KINDS[kind].name, KINDS[kind]]);
  if (hasWork && profile.unnamed.size) families.push(['unnamed', UNNAMED]);
  if (profile.hasWaits) families.push(['off CPU', KINDS.w]);
  if (profile.hasWaits && profile.kinds.includes('k')) {
    families.push(['off CPU, kernel', KERNEL_WAIT]);
  }
  if (profile.hasWakers) families.push(['waker', WAKER]);
  if (profile.kinds.includes('k', profile.firstWakerCaption)) {
    families.push(['waker, kernel', KERNEL_WAKER]);
  }
  return families.map(([name, family]) =>
    [name, `linear-gradient(90deg, ${shade(family, 0, 0.5)}, ${shade(family, 1, 0.5)})`]);
}
