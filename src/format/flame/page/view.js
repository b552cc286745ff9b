// What the reader has chosen to see. It is kept in the URL's fragment, and so in the history.
/* exported View, pathOf, textOfPath */
'use strict';

const VIEW_DEFAULTS = {
  filter: '', time: 'all', zoom: '', search: '', sort: '', change: 'total', theme: '',
  range: '', compare: '', window: '', timeline: '', callerZoom: '', focus: '', hide: '', only: '',
};
const VIEW_CHOICES = {
  tab: ['flame', 'callers', 'table', 'function'],
  only: ['grew', 'shrank', 'new', 'gone', 'real'],
  time: ['all', 'on', 'off'],
  change: ['total', 'self'],
  theme: ['light', 'dark'],
  compare: ['rest'],
  timeline: ['off'],
};

function pathOf(text) {
  return text ? text.split('.').map(digits => parseInt(digits, 36)) : [];
}

function textOfPath(path) {
  return path.map(caption => caption.toString(36)).join('.');
}

class View {
  constructor(first, onChange) {
    this.defaults = { ...VIEW_DEFAULTS, ...first };
    this.onChange = onChange;
    this.read();
    this.record('replaceState');
    // The theme is no step to undo. Only an address from elsewhere, which has no state, sets it.
    window.addEventListener('popstate', ({ state }) => {
      const { theme } = this;
      this.read();
      if (state || !this.theme) this.theme = theme;
      this.record('replaceState');
      onChange();
    });
  }

  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const [key, fallback] of Object.entries(this.defaults)) {
      const value = given.get(key);
      const isValid = value && (!VIEW_CHOICES[key] || VIEW_CHOICES[key].includes(value));
      this[key] = isValid ? value : fallback;
    }
  }

  fragment() {
    const changed = Object.keys(this.defaults).filter(key => this[key] !== this.defaults[key]);
    return `#${new URLSearchParams(changed.map(key => [key, this[key]]))}`;
  }

  // A step, which the browser's Back undoes.
  go(changes) {
    this.apply(changes, 'pushState');
  }

  // A change too small to be a step, such as a letter typed.
  adjust(changes) {
    this.apply(changes, 'replaceState');
  }

  apply(changes, historyMethod) {
    if (Object.keys(changes).every(key => this[key] === changes[key])) return;
    Object.assign(this, changes);
    this.record(historyMethod);
    this.onChange();
  }

  record(historyMethod) {
    try {
      history[historyMethod]('view', '', this.fragment());
    } catch (error) {
      // A sandboxed frame may have no history, and the page works without.
      if (error.name !== 'SecurityError') throw error;
    }
  }

  // The callers are those of the flame graph's zoom, so their own zoom ends with it.
  zoomTo(node) {
    const path = textOfPath(node.path());
    this.go(node.tree.isReversed ? { callerZoom: path } : { zoom: path, callerZoom: '' });
  }
}
