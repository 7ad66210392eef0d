// Numbers and nodes in words.

const whole = (amount) => amount.toLocaleString("en-US");
const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const rounded = (value, digits) => String(Number(value.toPrecision(digits)));
const signed = (value) => (value > 0 ? "+" : "") + (value && Math.abs(value) < 1e-4 ? value.toExponential(1) : rounded(value, 2));
const percent = (share) => `${Math.round(100 * share)}%`;
const dollars = (amount) => `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function duration(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1)}s`;
  const [minutes, two] = [Math.floor(seconds / 60), (part) => String(Math.floor(part % 60)).padStart(2, "0")];
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${two(minutes)}m`;
  return minutes ? `${minutes}m ${two(seconds)}s` : `${Math.floor(seconds)}s`;
}

// The one thing worth knowing about a node beside its score.
function gist(node) {
  const text = node.sameAs ? `Same as node ${node.sameAs}` : (node.status === "buggy" && node.error) || node.plan || node.error || node.hint;
  return text.slice(0, 240).replace(/\s+/g, " ");
}
