// Saves what is shown: the graphs as a picture, or their stacks as text.
/* exported Exporter */
/* global byId, element, KINDS, ROW_PX */
'use strict';

const PICTURE_MARGIN_PX = 10;
const LARGEST_CANVAS_PX = 16384;

// Names go in as text nodes, which the serializer escapes. XML has no way to hold some characters.
function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.map(child => (typeof child === 'string'
    ? child.replace(/[^\t\n -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, '?') : child)));
  return made;
}

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

class Exporter {
  constructor(page) {
    this.page = page;
  }

  // format is "svg", "png" or "folded".
  async save(format) {
    const name = decodeURIComponent(location.pathname.split('/').pop()).replace(/\.html?$/, '');
    download(`${name || 'profile'}-view.${format}`, await this[format]());
  }

  folded() {
    const { profile } = this.page.selection;
    const { isDiff, decimals } = profile.info;
    const texts = profile.names.map((name, caption) =>
      name.replace(/;/g, ':') + (KINDS[profile.kinds[caption]].suffix || ''));
    const merged = new Map();
    for (const stack of this.page.shownStacks) {
      const line = Array.from(profile.framesOf(stack), caption => texts[caption]).join(';') ||
        '[hidden]';
      const [before, after] = merged.get(line) || [0, 0];
      merged.set(line, [before + profile.before[stack], after + profile.count[stack]]);
    }
    // A range cuts waits, and a comparison scales samples, into fractions.
    const places = Math.max(decimals, profile.info.comparesRange ? 3 : 0);
    const digits = new Intl.NumberFormat('en',
      { maximumFractionDigits: places, useGrouping: false });
    const lines = [...merged.keys()].sort().map(line => [line, ...merged.get(line)
      .slice(isDiff ? 0 : 1).map(count => digits.format(count / 10 ** decimals))].join(' '));
    return new Blob(lines.map(line => `${line}\n`), { type: 'text/plain' });
  }

  frame(graph, box, y) {
    const { bands, width, isFaint, label, ink, isItalic } = graph.lookOf(box);
    const { node } = box;
    const figures = this.page.panels.describe(node, 'total', graph.scene.root);
    const x = Number((PICTURE_MARGIN_PX + box.x).toFixed(2));
    const rects = bands.map(([fill, top, height]) => svgElement('rect',
      { x, y: y + top, width: width.toFixed(2), height, fill, ...isFaint && { opacity: 0.38 } }));
    const style = { fill: ink, ...isItalic && { 'font-style': 'italic' } };
    return svgElement('g', {}, svgElement('title', {}, `${node.name}: ${figures}`), ...rects,
      label && svgElement('text', { x: x + 4, y: y + 13, ...style }, label));
  }

  // All rows, and not only those that are scrolled into sight.
  picture() {
    const { graphs } = this.page;
    const { color, backgroundColor } = getComputedStyle(document.body);
    const drawn = svgElement('g', {});
    let y = PICTURE_MARGIN_PX;
    const write = (text, attributes) => {
      drawn.append(svgElement('text',
        { x: PICTURE_MARGIN_PX, y: y + 14, fill: color, ...attributes }, text));
      y += ROW_PX + 3;
    };
    write(byId('title').textContent, { 'font-size': 16, 'font-weight': 'bold' });
    this.page.summary.forEach(line => write(line));
    for (const graph of graphs) {
      if (graph.heading) write(graph.heading.textContent, { 'font-weight': 'bold' });
      for (const row of graph.growsDown ? graph.rows : [...graph.rows].reverse()) {
        for (const box of row) drawn.append(this.frame(graph, box, y));
        y += ROW_PX;
      }
    }
    const width = graphs[0].width + 2 * PICTURE_MARGIN_PX;
    const height = y + PICTURE_MARGIN_PX;
    const root = svgElement('svg',
      { width, height, 'font-family': 'system-ui, sans-serif', 'font-size': 12 },
      svgElement('rect', { width, height, fill: backgroundColor }), drawn);
    return { width, height, text: new XMLSerializer().serializeToString(root) };
  }

  svg() {
    return new Blob([this.picture().text], { type: 'image/svg+xml' });
  }

  async png() {
    const { width, height, text } = this.picture();
    const image = element('img', { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
    await image.decode();
    const scale = Math.min(2, LARGEST_CANVAS_PX / Math.max(width, height));
    const canvas = element('canvas', { width: width * scale, height: height * scale });
    canvas.getContext('2d').drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise(resolve => canvas.toBlob(resolve));
  }
}
