// Lays out and paints the frames. The canvas covers only what is scrolled into sight.
/* exported Graph, ROW_PX, NARROWEST_LABEL_PX */
/* global element, shorterNames, waitColour, MATCH_COLOUR, SAME_COLOUR */
'use strict';

const ROW_PX = 19;
const MARGIN_PX = 8;
const THINNEST_PX = 0.5;
const NARROWEST_LABEL_PX = 28;
const NOISE_BAND_PX = 6;
const LABEL_FONT = '12px system-ui, sans-serif';

class Graph {
  constructor(pane, heading) {
    Object.assign(this, { pane, heading, canvas: element('canvas', {}) });
    this.extent = element('div', {}, this.canvas);
    pane.append(this.extent);
    this.context = this.canvas.getContext('2d');
    this.rows = []; // of { node, x, width }, by depth and from left to right
    this.scene = null;
    this.selected = null;
    this.fromBottom = 0;
    this.pane.addEventListener('scroll', () => this.paint());
    new ResizeObserver(() => this.layOut()).observe(this.pane);
  }

  // scene: { zoomed: node, growsDown, colourOf and isNoise: functions of a node,
  //   matches: flags by caption, or null }
  show(scene) {
    const hasMoved = !this.scene || this.scene.zoomed !== scene.zoomed;
    this.scene = scene;
    if (hasMoved) this.selected = null;
    this.layOut();
    if (hasMoved) this.scrollToZoomed();
  }

  // A hidden pane forgets how far it was scrolled, so the next scene starts afresh.
  clear() {
    this.scene = null;
    this.selected = null;
  }

  get growsDown() {
    return Boolean(this.scene.growsDown);
  }

  // Once the pane is resized the browser may have moved it, so the last place noted stands.
  noteScroll() {
    if (this.pane.clientHeight !== this.height) return;
    this.fromBottom = this.extentPx - this.height - this.pane.scrollTop;
  }

  layOut() {
    if (!this.scene || this.pane.hidden) return;
    const { extent } = this;
    this.noteScroll();
    this.width = extent.clientWidth;
    this.height = this.pane.clientHeight;
    this.placeFrames();
    this.extentPx = Math.max(this.height, this.rows.length * ROW_PX + 2 * MARGIN_PX);
    extent.style.height = `${this.extentPx}px`;
    this.canvas.style.width = `${this.width}px`;
    this.canvas.style.height = `${this.height}px`;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    if (!this.growsDown) this.pane.scrollTop = this.extentPx - this.height - this.fromBottom;
    this.paint();
  }

  placeFrames() {
    const { zoomed } = this.scene;
    const scale = this.width / zoomed.weight;
    this.rows = [];
    for (let node = zoomed; node; node = node.parent) {
      this.rows.push([{ node, x: 0, width: this.width }]);
    }
    this.rows.reverse();
    for (;;) {
      const row = [];
      for (const box of this.rows[this.rows.length - 1]) this.placeChildren(box, scale, row);
      if (!row.length) return;
      this.rows.push(row);
    }
  }

  // Neighbours too thin to draw join in a sliver, which has the list of them and no children.
  placeChildren(parent, scale, row) {
    if (parent.thin) return;
    let x = parent.x;
    let sliver = null;
    for (const node of parent.node.children) {
      const width = node.weight * scale;
      if (width >= THINNEST_PX) {
        row.push({ node, x, width });
        sliver = null;
      } else {
        if (!sliver || sliver.width >= 2) row.push(sliver = { node, x, width: 0, thin: [] });
        sliver.width += width;
        sliver.thin.push(node);
      }
      x += width;
    }
  }

  // From the top of all that scrolls.
  topOf(depth) {
    const offset = MARGIN_PX + depth * ROW_PX;
    return this.growsDown ? offset : this.extentPx - offset - ROW_PX;
  }

  // A few callers stay in sight, as the way back.
  scrollToZoomed() {
    const top = this.topOf(Math.max(0, this.scene.zoomed.depth - 4));
    this.pane.scrollTop = this.growsDown ? top - MARGIN_PX : top + ROW_PX + MARGIN_PX - this.height;
    this.paint();
  }

  paint() {
    if (!this.scene || this.pane.hidden) return;
    const { context } = this;
    const { scrollTop } = this.pane;
    this.noteScroll();
    this.ink = getComputedStyle(this.pane).color;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    this.rows.forEach((row, depth) => {
      const y = this.topOf(depth) - scrollTop;
      if (y > -ROW_PX && y < this.height) row.forEach(box => this.paintBox(box, y));
    });
  }

  // A sliver answers for all that it hides.
  isMatch(box) {
    const { matches } = this.scene;
    if (!matches) return false;
    if (!box.thin) return matches[box.node.caption];
    if (!('hidesMatch' in box)) box.hidesMatch = box.thin.some(node => node.leadsTo(matches));
    return box.hidesMatch;
  }

  // [colour, top, height] for each band of a box.
  bandsOf(node) {
    const height = ROW_PX - 1;
    const colour = this.scene.colourOf(node);
    const split = (top, lower) => [[colour, 0, top], [lower, top, height - top]];
    // What may be noise keeps only an edge of its colour, so that real changes stand out.
    if (this.scene.isNoise(node)) return split(NOISE_BAND_PX, SAME_COLOUR);
    // A frame that both ran and waited fills from below with its share of waiting.
    const isSplit = !node.tree.profile.info.isDiff && node.offCpu < node.total;
    const waiting = isSplit ? Math.round(height * node.offCpu / node.total) : 0;
    if (!waiting) return [[colour, 0, height]];
    return split(height - waiting, waitColour(node.kind, node.name));
  }

  // How a box is drawn, here and in an export. It leaves the label's font set.
  lookOf(box) {
    const { node, width } = box;
    const { zoomed, matches } = this.scene;
    const isMatch = this.isMatch(box);
    const isFaint = !isMatch && Boolean(matches || node.depth < zoomed.depth);
    const hasLabel = width >= NARROWEST_LABEL_PX;
    if (hasLabel) this.context.font = (node.isUnnamed ? 'italic ' : '') + LABEL_FONT;
    if (hasLabel && !box.label) box.label = this.fit(node.name, width - 8);
    return {
      bands: isMatch ? [[MATCH_COLOUR, 0, ROW_PX - 1]] : this.bandsOf(node),
      width: width > 3 ? width - 1 : width,
      label: box.label || '',
      ink: isFaint ? this.ink : '#1a1a1a',
      isItalic: node.isUnnamed,
      isFaint,
    };
  }

  paintBox(box, y) {
    const { context } = this;
    const { node, x, width } = box;
    const look = this.lookOf(box);
    context.globalAlpha = look.isFaint ? 0.38 : 1;
    for (const [colour, top, height] of look.bands) {
      context.fillStyle = colour;
      context.fillRect(x, y + top, look.width, height);
    }
    context.globalAlpha = 1;
    if (look.label) {
      context.fillStyle = look.ink;
      context.fillText(look.label, x + 4, y + 13);
    }
    if (node === this.selected || (box.thin && box.thin.includes(this.selected))) {
      context.strokeStyle = this.ink;
      context.lineWidth = 2;
      context.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), ROW_PX - 3);
    }
  }

  fit(whole, room) {
    const fits = form => this.context.measureText(form).width <= room;
    if (fits(whole)) return whole;
    const forms = shorterNames(whole);
    const name = forms.find(fits) || forms[forms.length - 1].replace(/^…/, '');
    let text = name;
    let { length } = name;
    for (let width; length && (width = this.context.measureText(text).width) > room;) {
      length = Math.min(length - 1, Math.floor(length * room / width));
      text = `${name.slice(0, length)}…`;
    }
    return text;
  }

  nodeAt(event) {
    const { left, top } = this.extent.getBoundingClientRect();
    const x = event.clientX - left;
    const y = event.clientY - top;
    const depth = Math.floor(((this.growsDown ? y : this.extentPx - y) - MARGIN_PX) / ROW_PX);
    const box = (this.rows[depth] || []).find(each => x >= each.x && x < each.x + each.width);
    return box ? box.node : null;
  }

  select(node, shouldScroll) {
    if (node === this.selected) return;
    this.selected = node;
    if (shouldScroll) {
      const top = this.topOf(node.depth);
      const least = top + ROW_PX + MARGIN_PX - this.height;
      this.pane.scrollTop = Math.min(Math.max(this.pane.scrollTop, least), top - MARGIN_PX);
    }
    this.paint();
  }

  // The frame that an arrow key leads to from the selected one, if any.
  neighbour(key) {
    const from = this.selected;
    if (!from) return this.scene.zoomed;
    const nodesAt = depth => (this.rows[depth] || []).map(box => box.node);
    if (key === 'ArrowLeft' || key === 'ArrowRight') {
      const row = nodesAt(from.depth);
      return row[row.indexOf(from) + (key === 'ArrowLeft' ? -1 : 1)];
    }
    if ((key === 'ArrowUp') === this.growsDown) return from.parent;
    return nodesAt(from.depth + 1).filter(node => node.parent === from)
      .sort((a, b) => b.weight - a.weight)[0];
  }

  // The match that is one wider (-1) or narrower (1) than the selected one, if any is drawn.
  nextMatch(step) {
    const { matches } = this.scene;
    const found = this.rows.flat().filter(box => this.isMatch(box))
      .flatMap(box => (box.thin ? box.thin.filter(node => node.leadsTo(matches)) : [box.node]))
      .sort((a, b) => b.weight - a.weight);
    const at = found.indexOf(this.selected);
    return found[at < 0 ? 0 : (at + step + found.length) % found.length];
  }
}
