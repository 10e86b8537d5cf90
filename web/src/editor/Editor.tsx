import { acceptCompletion, autocompletion, closeBrackets, insertBracket } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { PostgreSQL, SQLDialect } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useLayoutEffect, useRef } from "preact/hooks";
import { complete, type Schema } from "./completion";

// PostgreSQL's full list has words such as level, name and version, which here are fields.
const dialect = SQLDialect.define({
  ...PostgreSQL.spec,
  types: "bigint boolean date double inet integer interval jsonb numeric precision text timestamptz",
  keywords:
    "all alter analyze and any as asc begin between by case cast commit create cross delete desc distinct drop else end except exists explain filter from full " +
    "group having ilike in inner insert intersect into is join lateral left like limit materialized not nulls offset on or order outer over partition " +
    "recursive right rule select set show table then union using vacuum values view when where with within",
});

const colors = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--accent-text)", fontWeight: "600" },
  { tag: tags.string, color: "var(--code-string)" },
  { tag: [tags.number, tags.bool, tags.null, tags.typeName], color: "var(--code-number)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65", fontVariantLigatures: "none" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--faint)", border: "none", paddingLeft: "8px" },
  ".cm-placeholder": { color: "var(--faint)" },
  ".cm-tooltip": { background: "var(--raised)", color: "var(--text)", border: "1px solid var(--line)", borderRadius: "8px", boxShadow: "var(--shadow)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)", padding: "4px", maxHeight: "16em" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "4px 8px", borderRadius: "5px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--accent-soft)", color: "var(--text)" },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal", marginLeft: "1em" },
  ".cm-completionMatchedText": { textDecoration: "none", fontWeight: "700", color: "var(--accent-text)" },
  ".cm-tooltip.cm-completionInfo": { padding: "8px 10px", fontFamily: "var(--sans)" },
  // The usual wave is an image in a data: URL, which the content security policy forbids.
  ".cm-lintRange-error": { backgroundImage: "none", backgroundColor: "var(--error-soft)", textDecoration: "underline wavy var(--error)", textUnderlineOffset: "3px" },
});

// Left to itself, Chromium keeps the colours of text that is typed over in a style attribute, which the content security policy forbids.
const typingOver = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== "insertText" || data === null || state.selection.main.empty) return false;
    view.dispatch(insertBracket(state, data) ?? state.update(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true }));
    return true;
  },
});

export interface Flaw {
  /** Counts characters from 1. */
  position: number;
  message: string;
}

interface Props {
  text: string;
  schema: Schema;
  flaw?: Flaw;
  onChange: (text: string) => void;
  onRun: () => void;
}

export function Editor(props: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | null>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    // In a shadow root CodeMirror adopts its styles as a sheet. Elsewhere it would need an inline style element.
    const root = host.current?.attachShadow({ mode: "open" });
    const run = () => {
      latest.current.onRun();
      return true;
    };
    const made = new EditorView({
      root,
      parent: root,
      doc: latest.current.text,
      extensions: [
        keymap.of([{ key: "Mod-Enter", run }, { key: "Ctrl-Enter", run }, { key: "Tab", run: acceptCompletion }, ...defaultKeymap, ...historyKeymap]),
        autocompletion({ icons: false, override: [(context) => complete(context, latest.current.schema)] }),
        [dialect, syntaxHighlighting(colors), theme, lineNumbers(), history(), bracketMatching(), closeBrackets(), typingOver, EditorView.lineWrapping],
        placeholder("SELECT …"),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.updateListener.of((update) => update.docChanged && latest.current.onChange(update.state.doc.toString())),
      ],
    });
    view.current = made;
    made.focus();
    return () => made.destroy();
  }, []);

  const { text, flaw } = props;
  useLayoutEffect(() => {
    const editor = view.current;
    if (editor && editor.state.doc.toString() !== text) editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: text } });
  }, [text]);

  const { position, message = "" } = flaw ?? {};
  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor) return;
    const doc = editor.state.doc.toString();
    const from = Math.min(Array.from(doc).slice(0, (position ?? 1) - 1).join("").length, Math.max(doc.trimEnd().length - 1, 0));
    const to = from + (/^("[^"]*"|'[^']*'|[\w.]+|.)/su.exec(doc.slice(from))?.[0].length ?? 0);
    editor.dispatch(setDiagnostics(editor.state, position === undefined ? [] : [{ from, to, severity: "error", message }]));
    if (position !== undefined) editor.dispatch({ effects: EditorView.scrollIntoView(from) });
  }, [position, message]);

  return <div ref={host} class="editor" />;
}
