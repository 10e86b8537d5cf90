import { go } from "../navigation";
import { Icon } from "../ui/Icon";
import { Dropdown, Picker } from "../ui/Popover";

/** Chooses the field that a distribution or the patterns are of. */
export function FieldChoice({ field, options }: { field: string; options: { name: string; note: string }[] }) {
  return (
    <Dropdown label={`Field: ${field}`} class="choice" face={<><span class="clip">{field}</span><Icon name="down" /></>}>
      {(close) => (
        <Picker
          what="field"
          options={options}
          chosen={field}
          onPick={(name) => {
            close();
            go({ field: name, selection: null });
          }}
        />
      )}
    </Dropdown>
  );
}
