// The profile's stacks, and the sums that are taken over them. html_data.h gives the JSON's form.
/* exported Profile */
/* global Moments */
'use strict';

const ROUNDING_ONE_IN = 500000;
const WOKEN_BY = '[woken by]';

class Profile {
  constructor(data) {
    this.info = data.info;
    this.whyEmpty = data.empty;
    this.names = data.names;
    this.kinds = data.kinds;
    this.unnamed = new Set(data.unnamed);
    this.owners = data.owners;
    this.hasOwners = data.owners.some(owner => owner.some(Boolean));
    this.filtersOfOwner = data.owners.map(([process, pid, container, app, unit, host]) => [
      host && `host:${host}`,
      container && `container:${container}`,
      unit && `unit:${unit}`,
      app && app !== process && `app:${app}`,
      process && `process:${process}`,
      pid && `pid:${pid} ${process}`,
    ].filter(Boolean));
    this.unpack(data.stacks);
    this.setWakersApart();
    this.outermost = Int32Array.from(this.count,
      (count, stack) => (this.depth(stack) ? this.frames[this.start[stack]] : -1));
    this.waits = Uint8Array.from(this.count, (count, stack) => this.isWait(stack));
    this.hasWaits = this.waits.includes(1);
    this.isWall = this.hasWaits && this.waits.includes(0);
    this.moments = data.times ? new Moments(data.times) : null;
    if (this.moments && this.moments.longestUs) {
      const { waitCount, longestUs } = this.moments.sumsWithin([0, Infinity], this.stackCount);
      Object.assign(this, { waitCount, longestUs });
    }
  }

  // The same stacks, with their counts within the range. To compare is to make a diff, whose
  // "before" is the rest of the time, scaled to the same length.
  during(range, compares) {
    const { count, ...waits } = this.moments.sumsWithin(range, this.stackCount);
    const part = Object.assign(Object.create(this), { count }, this.longestUs && waits);
    if (!compares) return part;
    const length = range[1] - range[0];
    const scale = length / (this.moments.length - length);
    const rest = difference => (difference < 1e-3 ? 0 : difference); // less is rounding
    const { type, unit, decimals } = this.info;
    const countsSamples = (type || 'samples') === 'samples' && (unit || 'count') === 'count';
    const sampleAfter = Number(countsSamples && !decimals);
    const sampleBefore = sampleAfter * scale;
    return Object.assign(part, {
      before: count.map((within, stack) => rest(this.count[stack] - within) * scale),
      info: { ...this.info, isDiff: true, comparesRange: true, sampleBefore, sampleAfter },
      longestUs: null,
    });
  }

  // The same stacks, with some of their frames. Stacks that are not listed get none.
  withFrames(keep, stacks = this.count.keys()) {
    const start = new Uint32Array(this.stackCount + 1);
    const frames = new Uint32Array(this.frames.length);
    const isListed = new Set(stacks);
    for (let stack = 0; stack < this.stackCount; stack++) {
      const kept = isListed.has(stack) ? keep(this.framesOf(stack)) : [];
      frames.set(kept, start[stack]);
      start[stack + 1] = start[stack] + kept.length;
    }
    return Object.assign(Object.create(this), { start, frames });
  }

  framesOf(stack) {
    return this.frames.subarray(this.start[stack], this.start[stack + 1]);
  }

  appOf(stack) {
    const [process, , , app] = this.owners[this.owner[stack]];
    return app || process || (this.depth(stack) ? this.names[this.frames[this.start[stack]]] : '');
  }

  // The captions of stack s are frames[start[s]] up to frames[start[s + 1]], root first.
  unpack(packed) {
    const head = this.info.isDiff ? 5 : 4;
    const start = [0];
    for (let at = 0; at < packed.length; at += head + packed[at + head - 1]) {
      start.push(start[start.length - 1] + packed[at + head - 2] + packed[at + head - 1]);
    }
    this.stackCount = start.length - 1;
    this.start = Uint32Array.from(start);
    this.frames = new Uint32Array(start[this.stackCount]);
    this.owner = new Uint32Array(this.stackCount);
    this.count = new Float64Array(this.stackCount);
    this.before = new Float64Array(this.stackCount);
    for (let stack = 0, at = 0; stack < this.stackCount; stack++) {
      this.owner[stack] = packed[at++];
      this.count[stack] = packed[at++];
      if (this.info.isDiff) this.before[stack] = packed[at++];
      const shared = packed[at++];
      at++;
      if (shared) this.frames.copyWithin(start[stack], start[stack - 1], start[stack - 1] + shared);
      for (let i = start[stack] + shared; i < start[stack + 1]; i++) this.frames[i] = packed[at++];
    }
  }

  depth(stack) {
    return this.start[stack + 1] - this.start[stack];
  }

  kindAt(place) {
    return this.kinds[this.frames[place]];
  }

  // A waker's frames get captions of their own, after all others. So they are never merged with
  // those that waited, and stay known whatever is hidden.
  setWakersApart() {
    const { names, kinds, unnamed } = this;
    this.firstWakerCaption = names.length;
    const wokenBy = names.findIndex((name, caption) => name === WOKEN_BY && kinds[caption] === 'm');
    const twins = new Map();
    const twinOf = caption => {
      if (!twins.has(caption)) {
        twins.set(caption, names.length);
        if (unnamed.has(caption)) unnamed.add(names.length);
        names.push(names[caption]);
        kinds.push(kinds[caption]);
      }
      return twins.get(caption);
    };
    for (let stack = 0; wokenBy >= 0 && stack < this.stackCount; stack++) {
      const frames = this.framesOf(stack);
      const at = frames.indexOf(wokenBy);
      let half = null;
      if (at >= 0 && kinds[frames[at - 1]] === 'w') half = frames.subarray(at);
      else if (at >= 0 && kinds[frames[at + 1]] === 'w') half = frames.subarray(0, at + 1);
      if (half) half.set(half.map(twinOf));
    }
    this.hasWakers = twins.size > 0;
  }

  isOfWaker(caption) {
    return caption >= this.firstWakerCaption;
  }

  // [first, end] of the places in frames that are the stack's own, and not its waker's.
  ownPlaces(stack) {
    let [first, end] = [this.start[stack], this.start[stack + 1]];
    while (first < end && this.isOfWaker(this.frames[first])) first++;
    while (first < end && this.isOfWaker(this.frames[end - 1])) end--;
    return [first, end];
  }

  // In a profile that was written reversed, the marker comes first.
  isWait(stack) {
    const [first, end] = this.ownPlaces(stack);
    return first < end && (this.kindAt(end - 1) === 'w' || this.kindAt(first) === 'w');
  }

  // The caption whose self time the stack is. For a wait, that is its innermost user function.
  ownCaption(stack) {
    const [first, end] = this.ownPlaces(stack);
    const leaf = end - 1;
    if (this.kindAt(leaf) !== 'w') return this.frames[leaf];
    for (let i = leaf; i > first; i--) {
      if (!['k', 'm', 'w', 'r'].includes(this.kindAt(i))) return this.frames[i];
    }
    return this.frames[leaf];
  }

  // The filters that let a stack through, each as "sort:name".
  filtersOf(stack) {
    if (!this.hasOwners) {
      return this.outermost[stack] < 0 ? [] : [`root:${this.names[this.outermost[stack]]}`];
    }
    return this.filtersOfOwner[this.owner[stack]];
  }

  // [filter, weight] for every filter, the heaviest first.
  filters(time) {
    const weights = new Map();
    for (const stack of this.select('', time)) {
      for (const filter of this.filtersOf(stack)) {
        weights.set(filter, (weights.get(filter) || 0) + this.count[stack] + this.before[stack]);
      }
    }
    return [...weights].sort((a, b) => b[1] - a[1]);
  }

  // time is "on" or "off" the CPU, or else both.
  select(filter, time) {
    const stacks = [];
    for (let stack = 0; stack < this.stackCount; stack++) {
      if (!this.count[stack] && !this.before[stack]) continue;
      if (time === (this.waits[stack] ? 'on' : 'off')) continue;
      if (!filter || this.filtersOf(stack).includes(filter)) stacks.push(stack);
    }
    return stacks;
  }

  // It passes over that many frames at the root's end, and at the other.
  holdsAny(stack, isWanted, outerSkipped = 0, innerSkipped = 0) {
    for (let i = this.start[stack] + outerSkipped; i < this.start[stack + 1] - innerSkipped; i++) {
      if (isWanted[this.frames[i]]) return true;
    }
    return false;
  }

  sum(stacks) {
    const sum = { total: 0, totalBefore: 0, offCpu: 0 };
    for (const stack of stacks) {
      sum.total += this.count[stack];
      sum.offCpu += this.waits[stack] * this.count[stack];
      sum.totalBefore += this.before[stack];
    }
    sum.totalBefore = this.settled(sum.totalBefore, sum.total);
    return sum;
  }

  // For a profile that knows the lengths of its waits.
  sumWaits(stacks) {
    const sum = { waitCount: 0, longestUs: 0 };
    for (const stack of stacks) this.addWaits(sum, stack);
    return sum;
  }

  addWaits(sum, stack) {
    sum.waitCount += this.waitCount[stack];
    sum.longestUs = Math.max(sum.longestUs, this.longestUs[stack]);
  }

  // In a scaled diff, a change that may be due to rounding alone becomes none.
  settled(before, after) {
    const isRounding = this.info.decimals && Math.abs(after - before) <= after / ROUNDING_ONE_IN;
    return isRounding ? after : before;
  }

  // Self and total of each function. A stack counts once, however often it holds the function.
  // A waker's functions did not wait, and get none of the time.
  functions(stacks) {
    const rows = new Array(this.names.length).fill(null);
    for (const stack of stacks) {
      const [first, end] = this.ownPlaces(stack);
      let row = null;
      for (let i = first; i < end; i++) {
        const caption = this.frames[i];
        row = rows[caption] || (rows[caption] = { caption, self: 0, selfBefore: 0, total: 0,
          totalBefore: 0, offCpu: 0, waitCount: 0, longestUs: 0, lastStack: -1 });
        if (row.lastStack === stack) continue;
        row.lastStack = stack;
        row.total += this.count[stack];
        row.offCpu += this.waits[stack] * this.count[stack];
        row.totalBefore += this.before[stack];
        if (this.longestUs) this.addWaits(row, stack);
      }
      if (!row) continue;
      row = rows[this.ownCaption(stack)];
      row.self += this.count[stack];
      row.selfBefore += this.before[stack];
    }
    return rows.filter(Boolean).map(row => Object.assign(row, {
      selfBefore: this.settled(row.selfBefore, row.self),
      totalBefore: this.settled(row.totalBefore, row.total),
    }));
  }
}
