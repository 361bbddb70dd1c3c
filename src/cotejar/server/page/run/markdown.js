// A model's Markdown as elements. Its HTML, links and pictures stay text.
import { useLoaded } from "../shared/hooks.js";
import { html, Table } from "../shared/ui.js";

const TAGS = {
  paragraph: "p",
  heading: "h4",
  strong: "strong",
  em: "em",
  del: "del",
  blockquote: "blockquote",
  list_item: "li",
  codespan: "code",
  code: "pre",
};

function shown(token) {
  const inside = ({ tokens, text }) => tokens?.map(shown) ?? text;
  if (token.type === "table")
    return html`<${Table}
      headers=${token.header.map((cell) => cell.text.replaceAll("*", ""))}
      rows=${token.rows.map((row) => row.map(inside))}
    />`;
  if (token.type === "list")
    return html`<${token.ordered ? "ol" : "ul"} start=${token.start || null}>${token.items.map(shown)}<//>`;
  if (token.type === "br" || token.type === "hr") return html`<${token.type} />`;
  return TAGS[token.type] ? html`<${TAGS[token.type]}>${inside(token)}<//>` : inside(token);
}

export function Markdown({ text }) {
  const [tokens] = useLoaded(
    async () => (await import("../vendor/marked.js")).Lexer.lex(text, { gfm: true, breaks: true }),
    [text],
  );
  return html`<div class="prose">${tokens?.map(shown)}</div>`;
}
