// Colours Python. Only the file on screen is ever highlighted.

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

function highlight(code) {
  const pieces = [];
  let end = 0;
  for (const match of code.matchAll(TOKEN)) {
    const kind = Object.keys(TOKENS).find((name) => match.groups[name]);
    pieces.push(code.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [...pieces, code.slice(end)];
}
