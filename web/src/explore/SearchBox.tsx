import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { textOf } from "../api/json";
import { refresh, useLoad } from "../api/useLoad";
import { go, usePlace } from "../navigation";
import { rowsOf, type Scope } from "../query/scope";
import { spellField, spellValue } from "../query/search";
import { column } from "../query/source";
import { IconButton } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Dropdown } from "../ui/Popover";

const syntax = [
  ["timeout", "A word in any field; time* for its start"],
  ['"pool exhausted"', "Words next to each other"],
  ["service:cart", "A field with this value; cart* for its start"],
  ["duration_ms>500", "Also <, <=, >= and !="],
  ["user_id:*", "The field is present"],
  ["-level:debug", "Anything but; also NOT"],
  ["level:(warn OR error)", "Either; OR and brackets work anywhere"],
];

interface Suggestion {
  text: string;
  note: string;
}

/** Completes the term that ends at the end of the text: first its field, then its value. */
function useSuggestions(scope: Scope | undefined, text: string): { stem: string; suggestions: Suggestion[] } {
  const inPhrase = text.replace(/\\./g, "").split('"').length % 2 === 0;
  const [, name, typed] = (inPhrase ? null : /(?:^|[\s(])-?([\w@$][\w@$.-]*)(?:[:=]([^\s()"]*))?$/.exec(text)) ?? [];
  const field = typed !== undefined && name !== undefined && name !== scope?.source.message && scope?.source.types.has(name) ? name : undefined;
  const values = useLoad([field, field && scope?.range], async (run) => {
    if (field === undefined || !scope) return undefined;
    const sql = column(scope.source, field);
    // From the first rows found, so that typing never waits for a scan.
    const some = `SELECT ${sql} AS v\n${rowsOf({ ...scope, conditions: [] }, `${sql} IS NOT NULL`)}\nLIMIT 200000`;
    return { field, rows: (await run(`SELECT v, count(*) FROM (${some}) found GROUP BY 1 ORDER BY 2 DESC LIMIT 500`)).rows };
  }).data;
  const part = typed ?? name ?? "";
  const has = (candidate: string) => candidate.toLowerCase().includes(part.toLowerCase());
  let suggestions: Suggestion[] = [];
  if (name !== undefined && typed === undefined) {
    suggestions = (scope?.source.fields ?? []).filter((each) => has(each.name)).map((each) => ({ text: `${spellField(each.name)}:`, note: each.type }));
  } else if (values && values.field === field) {
    suggestions = values.rows.filter(([value]) => has(textOf(value))).map(([value = null]) => ({ text: `${spellValue(value)} `, note: "" }));
  }
  return { stem: text.slice(0, text.length - part.length), suggestions: suggestions.slice(0, 10) };
}

export function SearchBox({ scope, invalid }: { scope?: Scope; invalid: boolean }) {
  const { search } = usePlace();
  const [text, setText] = useState(search);
  const [suggesting, setSuggesting] = useState(false);
  const [active, setActive] = useState(-1);
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => setText(search), [search]);
  useKeys({ "/": () => input.current?.focus() });
  const { stem, suggestions } = useSuggestions(scope, suggesting ? text : "");

  const edit = (next: string, suggest: boolean) => {
    setText(next);
    setSuggesting(suggest);
    setActive(-1);
  };
  const submit = (next: string) => {
    edit(next.trim(), false);
    if (next.trim() === search) refresh();
    else go({ search: next.trim() });
  };
  const accept = (suggestion: Suggestion) => (suggestion.text.endsWith(" ") ? submit(stem + suggestion.text) : edit(stem + suggestion.text, true));
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = suggestions[event.key === "Tab" && !event.shiftKey ? Math.max(active, 0) : active];
    if (event.isComposing) return;
    if (step && suggestions.length > 0) setActive((Math.max(active + step, -1) + suggestions.length) % suggestions.length);
    else if (chosen && (event.key === "Enter" || event.key === "Tab")) accept(chosen);
    else if (event.key === "Enter") submit(text);
    else if (event.key === "Escape" && suggestions.length > 0) setSuggesting(false);
    else if (event.key === "Escape") input.current?.blur();
    else return;
    event.preventDefault();
  };
  return (
    <div class={invalid && text === search ? "search invalid" : "search"} role="search">
      <Icon name="search" />
      <input
        ref={input}
        role="combobox"
        aria-label="Search"
        aria-invalid={invalid}
        aria-expanded={suggestions.length > 0}
        aria-controls="suggestions"
        aria-activedescendant={active < 0 ? undefined : `suggestion-${active}`}
        placeholder='Search: words, "a phrase", field:value, -field:value, field>100'
        spellcheck={false}
        autocomplete="off"
        value={text}
        onInput={({ currentTarget: box }) => edit(box.value, box.selectionStart === box.value.length)}
        onKeyDown={onKeyDown}
        onBlur={() => setSuggesting(false)}
      />
      {text.trim() !== search && <kbd title="Press Enter to search">Enter</kbd>}
      {text !== "" && <IconButton icon="close" label="Clear the search box" onClick={() => submit("")} />}
      <Dropdown label="How to search" class="quiet square" face={<Icon name="help" />}>
        {() => (
          <dl class="legend">
            {syntax.map(([example, meaning]) => (
              <div key={example}>
                <dt><code>{example}</code></dt>
                <dd>{meaning}</dd>
              </div>
            ))}
          </dl>
        )}
      </Dropdown>
      {suggestions.length > 0 && (
        <ul id="suggestions" class="suggestions" role="listbox" onMouseDown={(event) => event.preventDefault()}>
          {suggestions.map((each, i) => (
            <li key={each.text} id={`suggestion-${i}`} class="item" role="option" aria-selected={i === active} onClick={() => accept(each)}>
              <span class="clip">{each.text}</span>
              <span class="note">{each.note}</span>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
