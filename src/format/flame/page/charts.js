// The timeline's two pictures: the load by process, and under it a heat map of the same columns.
/* exported Charts */
/* global byId */
'use strict';

const LOAD_PX = 52;
const HEAT_PX = 100;
const GAP_PX = 4;
const AXIS_TOP_PX = LOAD_PX + GAP_PX + HEAT_PX;
const AXIS_PX = 16;
const LABEL_PX = 110;
const THINNEST_COLUMN_PX = 3;
const LAYER_COLOURS = ['#e8710a', '#1a73e8', '#1e8e3e', '#a142f4', '#d01884', '#12a4af', '#9aa0a6'];
const ROUND_SECONDS = [0.1, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

function roundSecondsFrom(least) {
  return ROUND_SECONDS.find(each => each >= least) || Math.ceil(least / 86400) * 86400;
}

class Charts {
  constructor(profile) {
    this.profile = profile;
    this.canvas = byId('charts');
    this.context = this.canvas.getContext('2d');
    this.picture = document.createElement('canvas');
  }

  // The heaviest apps have a layer each, and the others share the last.
  chooseLayers(stacks) {
    const { profile } = this;
    const weights = new Map();
    for (const stack of stacks) {
      const name = profile.appOf(stack);
      weights.set(name, (weights.get(name) || 0) + profile.count[stack]);
    }
    const names = [...weights].sort((a, b) => b[1] - a[1]).map(([name]) => name);
    const own = names.slice(0, LAYER_COLOURS.length - 1);
    this.layerOf = new Int8Array(profile.stackCount).fill(-1);
    for (const stack of stacks) {
      const layer = own.indexOf(profile.appOf(stack));
      this.layerOf[stack] = layer < 0 ? own.length : layer;
    }
    this.legend = [...own, ...names.length > own.length ? ['others'] : []]
      .map((name, layer) => [name, LAYER_COLOURS[layer]]);
  }

  // A column is a second if there is room. Its cells are as short as the samples can fill.
  layOut([from, until]) {
    const { frequencyHz } = this.profile.info;
    this.width = this.canvas.clientWidth;
    this.column = roundSecondsFrom(
      Math.max(until - from < 1 ? 0 : 1, (until - from) * THINNEST_COLUMN_PX / this.width));
    this.rows = [50, 20, 10].find(rows => rows <= (frequencyHz || 50) * this.column) || 10;
    this.cell = this.column / this.rows;
    this.from = Math.floor(from / this.column + 1e-9) * this.column;
    this.until = until;
    this.columns = Math.max(1, Math.ceil((until - this.from) / this.column - 1e-9));
    this.layers = this.profile.moments.sumsInCells(
      this.from, this.cell, this.columns * this.rows, this.layerOf, this.legend.length);
    this.totals = new Float64Array(this.columns * this.rows);
    for (const layer of this.layers) layer.forEach((sum, cell) => { this.totals[cell] += sum; });
    this.drawPicture();
  }

  xOf(time) {
    return (time - this.from) / (this.column * this.columns) * this.width;
  }

  // The start of the cell that the pointer is over.
  timeAt({ clientX, clientY }, isOnHeatMap) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const within = (share, count) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
    const x = (clientX - left) / this.width;
    const row = within(1 - (clientY - top - LOAD_PX - GAP_PX) / HEAT_PX, this.rows);
    const cell = isOnHeatMap
      ? within(x, this.columns) * this.rows + row : within(x, this.columns * this.rows);
    return this.from + cell * this.cell;
  }

  isOnHeatMap({ clientY }) {
    return clientY - this.canvas.getBoundingClientRect().top > LOAD_PX + GAP_PX / 2;
  }

  drawPicture() {
    const height = AXIS_TOP_PX + AXIS_PX;
    this.canvas.style.height = `${height}px`;
    for (const canvas of [this.canvas, this.picture]) {
      canvas.width = Math.round(this.width * devicePixelRatio);
      canvas.height = Math.round(height * devicePixelRatio);
    }
    const context = this.picture.getContext('2d');
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = '#8881';
    context.fillRect(0, 0, this.width, LOAD_PX);
    context.fillRect(0, LOAD_PX + GAP_PX, this.width, HEAT_PX);
    this.drawLoad(context);
    this.drawHeat(context);
  }

  // A bar is a few pixels wide, and long enough for several samples.
  drawLoad(context) {
    const cellPx = this.width / this.totals.length;
    const leastCells = 5 / (this.profile.info.frequencyHz || 100) / this.cell;
    const barCells = Math.ceil(Math.max(2 / cellPx, leastCells));
    const sumOf = (sums, first) =>
      sums.subarray(first, first + barCells).reduce((a, b) => a + b, 0);
    let peak = 0;
    for (let first = 0; first < this.totals.length; first += barCells) {
      peak = Math.max(peak, sumOf(this.totals, first));
    }
    this.peakPerSecond = peak / (barCells * this.cell);
    for (let first = 0; peak && first < this.totals.length; first += barCells) {
      const x = Math.round(first * cellPx);
      let y = LOAD_PX;
      this.layers.forEach((layer, i) => {
        const height = LOAD_PX * sumOf(layer, first) / peak;
        context.fillStyle = LAYER_COLOURS[i];
        context.fillRect(x, y -= height, Math.round((first + barCells) * cellPx) - x, height);
      });
    }
  }

  drawHeat(context) {
    const hottest = this.totals.reduce((a, b) => Math.max(a, b), 0);
    context.fillStyle = '#dc2f02';
    this.totals.forEach((total, cell) => {
      if (!total) return;
      context.globalAlpha = 0.08 + 0.92 * (total / hottest) ** 1.5;
      context.fillRect(...this.boxOf(Math.floor(cell / this.rows), cell % this.rows, 1));
    });
  }

  // Time goes up within a column.
  boxOf(column, firstRow, rowCount) {
    const xOf = each => Math.round(each * this.width / this.columns);
    const rowPx = HEAT_PX / this.rows;
    const y = AXIS_TOP_PX - (firstRow + rowCount) * rowPx;
    return [xOf(column), y, xOf(column + 1) - xOf(column), rowCount * rowPx];
  }

  // What lies outside the range is faint. range may be null.
  paint(range, describeTime) {
    const { context } = this;
    const drawPicture = () => context.drawImage(this.picture, 0, 0,
      this.picture.width / devicePixelRatio, this.picture.height / devicePixelRatio);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.canvas.clientHeight);
    context.globalAlpha = range ? 0.3 : 1;
    drawPicture();
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = getComputedStyle(this.canvas).color;
    if (range) {
      context.save();
      this.traceRange(range);
      context.stroke();
      context.clip();
      drawPicture();
      context.restore();
    }
    this.paintAxis(describeTime);
  }

  paintAxis(describeTime) {
    const { context, column, width } = this;
    const step = roundSecondsFrom(column * Math.max(1, this.columns * LABEL_PX / width));
    context.font = '11px system-ui, sans-serif';
    for (let time = Math.ceil(this.from / step) * step; this.xOf(time) < width - 40; time += step) {
      context.fillRect(this.xOf(time), AXIS_TOP_PX, 1, 5);
      context.fillText(describeTime(time), this.xOf(time) + 4, AXIS_TOP_PX + 12);
    }
  }

  traceRange([from, until]) {
    const { context } = this;
    const [first, last] = [from, until].map(time => (time - this.from) / this.cell);
    context.beginPath();
    context.rect(this.xOf(from), 0.5, Math.max(this.xOf(until) - this.xOf(from), 1), LOAD_PX - 1);
    for (let column = 0; column < this.columns; column++) {
      const low = Math.max(first - column * this.rows, 0);
      const high = Math.min(last - column * this.rows, this.rows);
      if (high > low + 1e-6) context.rect(...this.boxOf(column, low, high - low));
    }
  }
}
