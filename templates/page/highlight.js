// Colours Python. Only the files on screen are ever highlighted.

const KEYWORDS =
  "False None True and as assert async await break class continue def del elif else except finally for " +
  "from global if import in is lambda nonlocal not or pass raise return try while with yield";
const TOKENS = {
  comment: /#.*/,
  string: /(?:\b[rbfRBF]{1,2})?(?:"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)/,
  keyword: new RegExp(`\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b`),
  number: /\b\d[\d_]*\.?\d*(?:e[-+]?\d+)?/,
  call: /\b[A-Za-z_]\w*(?=\()/,
};
const TOKEN = new RegExp(Object.entries(TOKENS).map(([kind, { source }]) => `(?<${kind}>${source})`).join("|"), "g");

// A file's lines, each as its `text` and its `pieces`: [text, kind of token].
function linesOf(name, file) {
  if (!file) return [];
  const code = plain(file).replace(/\n$/, "");
  const lines = [{ text: "", pieces: [] }];
  const add = (text, kind) => text.split("\n").forEach((piece, index) => {
    if (index) lines.push({ text: "", pieces: [] });
    lines.at(-1).text += piece;
    if (piece) lines.at(-1).pieces.push([piece, kind]);
  });
  let end = 0;
  for (const match of name.endsWith(".py") ? code.matchAll(TOKEN) : []) {
    add(code.slice(end, match.index));
    add(match[0], Object.keys(TOKENS).find((kind) => match.groups[kind]));
    end = match.index + match[0].length;
  }
  add(code.slice(end));
  return lines;
}

// The characters from `start` to `end` of a line, in colour.
function coloured({ pieces }, start = 0, end = Infinity) {
  let at = 0;
  return pieces.map(([piece, kind]) => {
    const text = piece.slice(Math.max(start - at, 0), Math.max(end - at, 0));
    at += piece.length;
    return text && kind ? html("span", { class: kind }, text) : text;
  });
}
