// When the counts came about. format/times.h gives the columns' form, and timeline.h their meaning.
/* exported Moments */
'use strict';

// Calls take(index, number) for each number of a column.
function readColumn(base64, take) {
  const bytes = atob(base64);
  for (let at = 0, index = 0, number = 0, worth = 1; at < bytes.length; at++) {
    const byte = bytes.charCodeAt(at);
    number += (byte & 127) * worth;
    worth *= 128;
    if (byte > 127) continue;
    take(index++, number);
    number = 0;
    worth = 1;
  }
}

// Times are in seconds from the profile's start. A range is [from, until].
class Moments {
  constructor({ count, tickUs, grainUs, lengthUs, cpuNs, columns }) {
    const [stacks, starts, values, spans, waits, longest] = columns;
    Object.assign(this, { count, cpuNs, grain: grainUs / 1e6, length: lengthUs / 1e6 });
    this.stack = new Uint32Array(count);
    this.start = new Float64Array(count);
    let next = 0;
    let tick = 0;
    readColumn(stacks, (i, code) => {
      this.stack[i] = code ? code - 1 : next;
      next = Math.max(next, this.stack[i] + 1);
    });
    readColumn(starts, (i, step) => {
      tick += step % 2 ? -(step + 1) / 2 : step / 2;
      this.start[i] = tick * tickUs / 1e6;
    });
    // Each of these is null if it would be the same for all.
    const column = (base64, convert) => {
      const numbers = base64 ? new Float64Array(count) : null;
      readColumn(base64, (i, code) => { numbers[i] = convert(code, i); });
      return numbers;
    };
    const lengthOf = (code, i) => (code === 1 ? this.valueAt(i) : Math.max(code - 1, 0));
    this.value = column(values, code => code + 1);
    this.span = column(spans, (code, i) => lengthOf(code, i) / 1e6);
    this.waits = column(waits, code => code);
    this.longestUs = column(longest, lengthOf);
  }

  valueAt(i) {
    return this.value ? this.value[i] : 1;
  }

  // From 0 to 1.
  shareWithin(i, from, until) {
    const start = this.start[i];
    const span = this.span && this.span[i];
    if (!span) return Number(start >= from && start < until);
    return Math.max(0, Math.min(start + span, until) - Math.max(start, from)) / span;
  }

  // By stack. A single wait counts where it begins.
  sumsWithin([from, until], stackCount) {
    const [count, waitCount, longestUs] = [0, 0, 0].map(() => new Float64Array(stackCount));
    for (let i = 0; i < this.count; i++) {
      const share = this.shareWithin(i, from, until);
      if (!share) continue;
      const stack = this.stack[i];
      count[stack] += share * this.valueAt(i);
      if (this.waits && this.waits[i] > 1) waitCount[stack] += share * this.waits[i];
      else if (this.waits && this.start[i] >= from) waitCount[stack] += this.waits[i];
      if (this.longestUs) longestUs[stack] = Math.max(longestUs[stack], this.longestUs[i]);
    }
    return { count, waitCount, longestUs };
  }

  // Sums in cells of equal length, for each layer. layerOf is by stack, and -1 leaves one out.
  sumsInCells(from, cellLength, cellCount, layerOf, layerCount) {
    const layers = Array.from({ length: layerCount }, () => new Float64Array(cellCount));
    for (let i = 0; i < this.count; i++) {
      const layer = layers[layerOf[this.stack[i]]];
      if (!layer) continue;
      const first = (this.start[i] - from) / cellLength;
      const cells = this.span ? this.span[i] / cellLength : 0;
      if (!cells && first >= 0 && first < cellCount) layer[Math.floor(first)] += this.valueAt(i);
      const end = cells && Math.min(first + cells, cellCount);
      for (let cell = Math.max(0, Math.floor(first)); cell < end; cell++) {
        const overlap = Math.min(cell + 1, end) - Math.max(cell, first);
        layer[cell] += this.valueAt(i) * overlap / cells;
      }
    }
    return layers;
  }
}
