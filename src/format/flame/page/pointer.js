// What the mouse and a finger do to a graph. A finger cannot hover, so its first tap shows the
// figures, and its second does what a click does.
/* exported listenToPointer */
'use strict';

function listenToPointer(page, graph) {
  const { canvas, pane } = graph;
  let isFinger = false;
  const pin = (node, event) => {
    page.select(graph, node, false);
    if (node) page.tooltip.show(node, graph.scene, event, page.actionsOn(node));
  };
  canvas.onpointerdown = event => { isFinger = event.pointerType === 'touch'; };
  canvas.onpointermove = event => {
    if (event.pointerType === 'touch' || page.tooltip.pinned) return;
    const node = graph.nodeAt(event);
    page.select(graph, node, false);
    canvas.style.cursor = node ? 'pointer' : '';
    if (node) page.tooltip.show(node, graph.scene, event);
  };
  canvas.onpointerleave = event => {
    if (event.pointerType === 'touch' || page.tooltip.pinned || !graph.scene) return;
    page.select(graph, null, false);
  };
  canvas.onclick = event => {
    const node = graph.nodeAt(event);
    if (isFinger && node !== page.tooltip.pinned) pin(node, event);
    else if (page.tooltip.pinned && node !== page.tooltip.pinned) page.select(graph, node, false);
    else if (node) page.enter(node);
  };
  canvas.oncontextmenu = event => {
    const node = graph.nodeAt(event);
    if (node) event.preventDefault();
    pin(node, event);
  };
  pane.addEventListener('scroll', () => page.tooltip.hide());
  pane.addEventListener('focus', () => { page.graph = graph; });
}
