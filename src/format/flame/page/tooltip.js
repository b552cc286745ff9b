// A frame's figures. Given actions, the tooltip is pinned: it stays, and has a button for each.
/* exported Tooltip */
/* global byId, element, swatch, definitions, percent, briefName, KINDS */
/* global waitCountText, longestText */
'use strict';

class Tooltip {
  constructor() {
    this.box = byId('tooltip');
    this.panels = null;
    this.pinned = null; // the node
    document.addEventListener('click', ({ target }) => {
      if (this.pinned && !target.closest('#tooltip, .graph canvas')) this.hide();
    });
  }

  figures(node, { root, zoomed }) {
    const { panels } = this;
    const { profile, isReversed } = node.tree;
    const isInZoom = !profile.info.isDiff && zoomed !== root && node.depth > zoomed.depth;
    const waits = profile.longestUs && profile.sumWaits(node.stacks);
    const hasSelf = !isReversed && !node.isOfWaker;
    return definitions([
      [node.isOfWaker ? 'Waits that it ended' : 'Total', panels.describe(node, 'total', root)],
      ...panels.describeSplit(node),
      ['Waits', waits && waits.longestUs &&
        `${waitCountText(waits)}, the longest ${longestText(waits)}`],
      ['Self', hasSelf && panels.describe(node, 'self', root)],
      [zoomed.parent || zoomed.caption < 0 ? 'Of the zoom' : 'Of the function',
        isInZoom && percent(node.total, zoomed.total)],
      ['Noise', panels.describeNoise(node, hasSelf)],
      ['Kind', this.describeKind(node) + (node.isUnnamed ? ', unnamed' : '')],
    ]);
  }

  describeKind({ kind, isOfWaker }) {
    if (!isOfWaker) return KINDS[kind].name;
    return `${kind === 'r' ? 'thread' : KINDS[kind].name}, of the waker`;
  }

  // actions are [label, function].
  show(node, scene, pointer, actions) {
    const { box } = this;
    const brief = briefName(node.name);
    const button = ([label, act]) => element('button', {
      onclick: () => {
        this.hide();
        act();
      },
    }, label);
    box.replaceChildren(
      element('strong', {}, swatch(scene.colourOf(node)), brief),
      element('dl', {}, ...this.figures(node, scene)),
      brief === node.name ? '' : element('p', { className: 'whole' }, node.name),
      actions ? element('nav', {}, ...actions.map(button))
        : element('p', {}, 'Right-click for its callers, or to hide it'));
    this.pinned = actions ? node : null;
    box.classList.toggle('pinned', Boolean(actions));
    box.hidden = false;
    box.style.left = '0'; // so that the window's edge does not squeeze it while it is measured
    const { offsetWidth: width, offsetHeight: height } = box;
    const { clientX: x, clientY: y } = pointer;
    box.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - width - 8))}px`;
    box.style.top = `${Math.max(4, y + 18 + height < innerHeight ? y + 18 : y - height - 18)}px`;
  }

  hide() {
    this.box.hidden = true;
    this.pinned = null;
  }
}
