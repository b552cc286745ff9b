// Takes frames out of the stacks, which leaves their time with their callers.
/* exported Hiding, HIDDEN_GROUPS */
/* global KINDS */
'use strict';

const HIDDEN_GROUPS = new Map([
  ['kernel', 'The kernel'], ['interpreter', 'The interpreter'], ['unnamed', 'Unnamed frames']]);

// The functions of CPython, Ruby, PHP, Perl, V8 and HotSpot, and unnamed places in their files.
const INTERPRETER_NAME = new RegExp(`^(${[
  '_?Py[A-Z_]|py(main|run)_|(method|cfunction)_(vector)?call|slot_tp_|run_(mod|eval_code_obj)',
  'rb_|ruby_|vm_|invoke_block',
  'zend_|ZEND_|_?php_|execute_ex',
  '[Pp]erl_',
  'Builtins_|v8::',
  'Interpreter$|call_stub|JavaCalls::',
  '(lib)?(python|ruby|php|perl|node|jvm)[^ +]*\\+0x',
].join('|')})`);

// A list is as in the view: groups by name, and functions by caption, with dots between.
class Hiding {
  constructor(profile, list) {
    this.profile = profile;
    const isCaption = item => /^\d+$/.test(item) && Number(item) < profile.names.length;
    this.items = [...new Set(list.split('.'))]
      .filter(item => HIDDEN_GROUPS.has(item) || isCaption(item));
  }

  // The groups of which the profile has any frames.
  static groupsIn({ kinds, unnamed }) {
    const has = {
      kernel: kinds.includes('k'),
      interpreter: kinds.some(kind => KINDS[kind].isOfRuntime),
      unnamed: unnamed.size > 0,
    };
    return [...HIDDEN_GROUPS.keys()].filter(group => has[group]);
  }

  nameOf(item) {
    return HIDDEN_GROUPS.get(item) || this.profile.names[item];
  }

  // The list with that item, or without it if it is there.
  toggled(item) {
    const others = this.items.filter(each => each !== item);
    return (others.length < this.items.length ? others : [...others, item]).join('.');
  }

  apply() {
    const { profile } = this;
    if (!this.items.length) return profile;
    const items = new Set(this.items);
    const isHidden = profile.kinds.map((kind, caption) => items.has(String(caption)) ||
      (kind === 'k' && items.has('kernel')) ||
      (profile.unnamed.has(caption) && items.has('unnamed')));
    const prune = items.has('interpreter') ? this.interpreterPruner() : frames => frames;
    return profile.withFrames(frames => this.pruneHalves(frames, prune)
      .filter(caption => !isHidden[caption]));
  }

  // A waiter and its waker are two threads, each with an interpreter of its own.
  pruneHalves(frames, prune) {
    const { profile } = this;
    const second = profile.hasWakers
      ? frames.findIndex(caption => profile.isOfWaker(caption) !== profile.isOfWaker(frames[0]))
      : -1;
    if (second < 0) return prune(frames);
    return [...prune(frames.subarray(0, second)), ...prune(frames.subarray(second))];
  }

  // Most of an interpreter's functions have plain names, so any native code between two frames of
  // a script counts too. A stack without a script's frames is another program's, and stays whole.
  interpreterPruner() {
    const { kinds, names } = this.profile;
    const isNative = kinds.map(kind => kind === '' || kind === 'i');
    const isKnown = names.map((name, caption) => kinds[caption] !== 'k' &&
      kinds[caption] !== 'r' && !KINDS[kinds[caption]].isScript && INTERPRETER_NAME.test(name));
    const isScript = caption => KINDS[kinds[caption]].isScript;
    return frames => {
      if (!frames.some(caption => KINDS[kinds[caption]].isOfRuntime)) return frames;
      const first = frames.findIndex(isScript);
      let last = frames.length - 1;
      while (last >= 0 && !isScript(frames[last])) last--;
      return frames.filter((caption, i) =>
        !isKnown[caption] && !(isNative[caption] && i > first && i < last));
    };
  }

  // The path that leads to the node's frame under this hiding, or else to its nearest caller.
  pathTo(node) {
    if (!node.parent) return [];
    const [stack] = node.stacks;
    const all = this.profile.framesOf(stack);
    const end = node.path().reduce((at, caption) => all.indexOf(caption, at) + 1, 0);
    const path = [];
    let at = 0;
    for (const caption of this.apply().framesOf(stack)) {
      at = all.indexOf(caption, at) + 1;
      if (at > end) break;
      path.push(caption);
    }
    return path;
  }
}
