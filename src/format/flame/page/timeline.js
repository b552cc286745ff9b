// Turns drags and keys on the charts into a range of time in the view, and says what that holds.
/* exported Timeline */
/* global byId, element, swatch, scaled, TIME_UNITS, Charts */
'use strict';

const SHORTEST_FOR_CLOCK_S = 120;

function rangeText(range) {
  return range.map(time => Number(time.toFixed(4))).join('-');
}

class Timeline {
  constructor(profile, view) {
    Object.assign(this, { profile, view, charts: new Charts(profile), drag: null });
    this.pane = byId('timeline');
    this.listenToPointer();
    byId('compare').onclick = () => this.toggleComparison();
    byId('narrow').onclick = () => this.toggleWindow();
    byId('whole').onclick = () => this.clear();
    new ResizeObserver(() => this.draw()).observe(this.pane);
  }

  // Null unless the view has one within the profile.
  rangeOf(key) {
    const [from, until] = this.view[key].split('-').map(Number);
    const end = Math.min(until, this.profile.moments.length);
    return from < end ? [from, end] : null;
  }

  get range() {
    return this.rangeOf('range');
  }

  get compares() {
    const { range } = this;
    return Boolean(this.view.compare && range) && range[1] - range[0] < this.profile.moments.length;
  }

  choose([from, until], how = 'go') {
    this.view[how]({ range: rangeText([Math.max(from, 0), until]) });
  }

  clear() {
    this.view.go({ range: '', compare: '', window: '' });
  }

  toggleComparison() {
    if (this.range) this.view.go({ compare: this.view.compare ? '' : 'rest', sort: '' });
  }

  toggleWindow() {
    this.view.go({ window: this.view.window === this.view.range ? '' : this.view.range });
  }

  listenToPointer() {
    const { charts } = this;
    const rangeTo = event => {
      const times = [this.drag.time, charts.timeAt(event, this.drag.isOnHeatMap)];
      return [Math.min(...times), Math.max(...times) + charts.cell];
    };
    charts.canvas.onpointerdown = event => {
      const isOnHeatMap = charts.isOnHeatMap(event);
      if (event.button) return;
      this.drag = { isOnHeatMap, time: charts.timeAt(event, isOnHeatMap) };
      charts.canvas.setPointerCapture(event.pointerId);
    };
    charts.canvas.onpointermove = event => {
      const time = charts.timeAt(event, charts.isOnHeatMap(event));
      charts.canvas.title = `${this.clockAt(time, 12)} UTC, +${time.toFixed(2)} s`;
      if (this.drag) this.paint(rangeTo(event));
    };
    charts.canvas.onpointerup = event => {
      const range = this.drag && rangeTo(event);
      this.drag = null;
      if (range) this.choose(range);
    };
    charts.canvas.onpointercancel = () => {
      this.drag = null;
      this.paint(this.range);
    };
  }

  // Left and right go by a column, up and down by a cell. With Shift, only the end moves.
  move(key, movesEnd) {
    const { from: first, until: last, column, cell } = this.charts;
    const step = { ArrowLeft: -column, ArrowRight: column, ArrowUp: cell, ArrowDown: -cell }[key];
    const [from, until] = this.range || [first, first + cell];
    const shift = Math.min(Math.max(step, first - from), Math.max(last - until, 0));
    const end = Math.max(Math.min(until + step, last), from + cell);
    if (!this.range) this.choose([from, until]);
    else if (movesEnd) this.choose([from, end], 'adjust');
    else this.choose([from + shift, until + shift], 'adjust');
  }

  actionOf({ key, shiftKey, target }) {
    if (target !== this.charts.canvas) return null;
    if (key.startsWith('Arrow')) return () => this.move(key, shiftKey);
    if (key === 'Enter') return () => this.toggleComparison();
    return key === 'Escape' && this.range && (() => this.clear());
  }

  clockAt(time, length) {
    const date = new Date(this.profile.info.startNs / 1e6 + time * 1000);
    return date.toISOString().slice(11, 11 + length);
  }

  paint(range) {
    const isLong = this.profile.moments.length >= SHORTEST_FOR_CLOCK_S;
    this.charts.paint(range,
      time => (isLong ? this.clockAt(time, 8) : `${Number(time.toFixed(1))} s`));
  }

  describeLoad() {
    const { moments, hasWaits, info } = this.profile;
    const { peakPerSecond, column } = this.charts;
    const round = number => Number(number.toPrecision(2)).toLocaleString('en');
    let peak = `${round(peakPerSecond)} ${info.type || 'samples'} a second`;
    if (hasWaits || info.unit === 'microseconds') peak = `${round(peakPerSecond / 1e6)} threads`;
    else if (moments.cpuNs) peak = `${round(peakPerSecond * moments.cpuNs / 1e7)}% of a CPU`;
    const grain = moments.grain
      ? `; times may be off by ${scaled(moments.grain * 1e9, TIME_UNITS)}` : '';
    return `Peak ${peak}; a column is ${column} s${grain}`;
  }

  draw() {
    const window = this.rangeOf('window') || [0, this.profile.moments.length];
    const key = `${this.stacksKey} ${window} ${this.charts.canvas.clientWidth}`;
    if (this.pane.hidden || !this.charts.canvas.clientWidth || !this.charts.legend) return;
    if (key !== this.drawnKey) this.charts.layOut(window);
    this.drawnKey = key;
    byId('load').textContent = this.describeLoad();
    this.paint(this.range);
  }

  // The charts show the stacks that pass the filter, whatever the range. grown is a name, or ''.
  show(time, grown) {
    const { view, range } = this;
    const stacksKey = `${time} ${view.filter}`;
    if (stacksKey !== this.stacksKey) {
      this.charts.chooseLayers(this.profile.select(view.filter, time));
      byId('layers').replaceChildren(...this.charts.legend
        .map(([name, colour]) => element('li', {}, swatch(colour), name)));
    }
    this.stacksKey = stacksKey;
    this.pane.hidden = view.timeline === 'off';
    byId('range').textContent = range
      ? `${range[0].toFixed(2)} to ${range[1].toFixed(2)} s (${this.clockAt(range[0], 12)} UTC)`
      : 'Drag to choose a time';
    byId('grown').textContent = grown && `Grew most: ${grown}`;
    byId('compare').setAttribute('aria-pressed', this.compares);
    byId('compare').disabled = !range;
    byId('narrow').disabled = byId('whole').disabled = !range && !view.window;
    byId('narrow').textContent = view.window && view.window === view.range ? 'Zoom out' : 'Zoom in';
    this.draw();
  }
}
