// Which changes in a diff chance can explain. Counts of samples are taken to be Poisson's, so a
// count's variance is the count times what one sample adds to it.
/* exported knowsNoise, isNoise, fewSamplesText */
/* global sizeText */
'use strict';

const NOISE_SIGMAS = 3;
const FEWEST_SAMPLES = 100;

function knowsNoise(info) {
  return info.isDiff && info.sampleBefore > 0 && info.sampleAfter > 0;
}

// measure is "self" or "total". Where nothing changed, there is nothing to explain.
function isNoise(info, sums, measure) {
  const before = sums[`${measure}Before`];
  const after = sums[measure];
  return knowsNoise(info) && before !== after && Math.abs(after - before) <
    NOISE_SIGMAS * Math.sqrt(before * info.sampleBefore + after * info.sampleAfter);
}

// A warning, or ''.
function fewSamplesText(info, { total, totalBefore }) {
  if (!knowsNoise(info)) return '';
  const before = Math.round(totalBefore / info.sampleBefore);
  const after = Math.round(total / info.sampleAfter);
  if (Math.min(before, after) >= FEWEST_SAMPLES) return '';
  if (info.unit === 'bytes') {
    const spacing = sizeText(Math.max(info.sampleBefore, info.sampleAfter) / 10 ** info.decimals);
    return `A stack was taken once in ${spacing}, so small changes cannot be told from noise.`;
  }
  const [first, second] = info.comparesRange ? ['outside the range', 'in it'] : ['before', 'after'];
  return `Too few samples to tell a change from noise: ${before.toLocaleString('en')} ${first} ` +
    `and ${after.toLocaleString('en')} ${second}, where each side needs ${FEWEST_SAMPLES}.`;
}
