// Shorter forms of a function's name. Of a C++, Rust or Java name, the method is the last to go.
/* exported shorterNames, briefName */
'use strict';

const LONGEST_WHOLE_NAME = 100;
// Brackets that are part of the name stay: an operator's, a Go receiver's, and those of ".<init>".
const NAME_TOKEN =
  /operator ?(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|\(anonymous namespace\)|\.[(<]\*?\w+[)>]|->|./gs;
// Not where a compiler has numbered a copy of the function, nor in a file's name.
const DOTTED_SCOPE = /[./](?![\d.]|(?:constprop|isra|part|cold|lto_priv|llvm|so)\b|$)/g;

// Puts an ellipsis for what stands between the outermost brackets.
function emptied(name, open, close) {
  let depth = 0;
  let text = '';
  for (const token of name.match(NAME_TOKEN) || []) {
    if (token === close && depth) depth--;
    if (!depth) text += token;
    else if (!text.endsWith('…')) text += '…';
    if (token === open) depth++;
  }
  return depth ? `${text}${close}` : text;
}

// Ever shorter, from the name itself down to its method.
function shorterNames(name) {
  const [, code, source = ''] = /^(.*?)( \([^()]+\.\w+(?::\d+)?\))?$/s.exec(name);
  if (!/::|\./.test(code) || /\+0x[\da-f]+$/.test(code)) return [name];
  const plain = emptied(emptied(code, '<', '>'), '(', ')');
  const bare = plain.replace(/(?<!operator)\(…?\)( const)?|(?<=.)<…>/g, '');
  const scopes = [...bare.matchAll(bare.includes('::') ? /::/g : DOTTED_SCOPE)];
  const tails = scopes.map(scope => `…${bare.slice(scope.index + scope[0].length)}`);
  return [name, plain + source, bare, ...tails];
}

// The name itself, unless it is too long for a line or two.
function briefName(name, longest = LONGEST_WHOLE_NAME) {
  if (name.length <= longest) return name;
  const forms = shorterNames(name);
  return forms.find(form => form.length <= longest) || forms[forms.length - 1];
}
