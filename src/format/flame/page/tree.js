// The call tree. A node finds its children only when asked, so what is too thin to draw is free.
/* exported TreeNode */
'use strict';

class TreeNode {
  static root(profile, stacks, isReversed) {
    return new TreeNode({ profile, isReversed }, null, -1, stacks);
  }

  constructor(tree, parent, caption, stacks) {
    const { profile, isReversed } = tree;
    this.tree = tree;
    this.parent = parent;
    this.root = parent ? parent.root : this;
    this.caption = caption;
    this.stacks = stacks;
    this.depth = parent ? parent.depth + 1 : 0;
    this.knownChildren = null;

    const all = profile.sum(stacks);
    const isOwn = stack => this.depth === (isReversed ? 1 : profile.depth(stack));
    const own = profile.sum(stacks.filter(isOwn));
    this.total = all.total;
    this.totalBefore = all.totalBefore;
    this.offCpu = all.offCpu;
    this.self = own.total;
    this.selfBefore = own.totalBefore;
    // In a diff both profiles give width, so that what is new and what is gone both show.
    this.weight = this.total + this.totalBefore;
  }

  get name() {
    return this.caption < 0 ? 'all' : this.tree.profile.names[this.caption];
  }

  get kind() {
    return this.caption < 0 ? 'r' : this.tree.profile.kinds[this.caption];
  }

  get isUnnamed() {
    return this.tree.profile.unnamed.has(this.caption);
  }

  get isOfWaker() {
    return this.tree.profile.isOfWaker(this.caption);
  }

  get children() {
    if (!this.knownChildren) this.knownChildren = this.findChildren();
    return this.knownChildren;
  }

  findChildren() {
    const { profile, isReversed } = this.tree;
    const byCaption = new Map();
    for (const stack of this.stacks) {
      if (profile.depth(stack) <= this.depth) continue;
      const caption = profile.frames[
        isReversed ? profile.start[stack + 1] - 1 - this.depth : profile.start[stack] + this.depth];
      if (byCaption.has(caption)) byCaption.get(caption).push(stack);
      else byCaption.set(caption, [stack]);
    }
    const byName = (a, b) => (a.name > b.name) - (a.name < b.name);
    const byWeight = (a, b) => b.weight - a.weight || byName(a, b);
    return Array.from(byCaption, ([id, stacks]) => new TreeNode(this.tree, this, id, stacks))
      .sort(isReversed ? byWeight : byName);
  }

  // Whether this node, or any that descends from it, has one of the wanted captions.
  leadsTo(isWanted) {
    const { profile, isReversed } = this.tree;
    const skipped = isReversed ? [0, this.depth - 1] : [this.depth - 1, 0];
    return this.stacks.some(stack => profile.holdsAny(stack, isWanted, ...skipped));
  }

  // The captions that lead here from the root.
  path() {
    const captions = [];
    for (let node = this; node.parent; node = node.parent) captions.push(node.caption);
    return captions.reverse();
  }

  // The node at the end of the path, or as far along it as the tree goes.
  follow(path) {
    let node = this;
    for (const caption of path) {
      const child = node.children.find(each => each.caption === caption);
      if (!child) break;
      node = child;
    }
    return node;
  }
}
