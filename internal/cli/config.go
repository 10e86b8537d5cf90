package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/alecthomas/kong"
)

// configFile gives a value to each flag that neither the command line nor the environment sets.
type configFile struct{ values map[string]any }

// Validate implements kong.Resolver.
func (*configFile) Validate(*kong.Application) error { return nil }

// Resolve implements kong.Resolver.
func (c *configFile) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	// A flag that has no variable has no key either.
	if len(flag.Envs) == 0 || slices.ContainsFunc(flag.Envs, func(name string) bool { _, set := os.LookupEnv(name); return set }) {
		return nil, nil
	}
	switch value := c.values[flag.Name].(type) {
	case int64, float64:
		return fmt.Sprint(value), nil
	default:
		return value, nil
	}
}

func (c *configFile) read(parsed *kong.Context) error {
	c.values = map[string]any{}
	flags := parsed.Flags()
	path, _ := parsed.FlagValue(flags[slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == "config" })]).(string)
	if path == "" {
		return nil
	}
	var values map[string]any
	if _, err := toml.DecodeFile(path, &values); err != nil {
		return fmt.Errorf("cannot use --config %s: %w", path, err)
	}
	known := map[string]bool{}
	for _, command := range parsed.Model.Leaves(false) {
		for _, flag := range slices.Concat(command.AllFlags(false)...) {
			known[flag.Name] = known[flag.Name] || len(flag.Envs) > 0 && flag.Name != "config"
		}
	}
	for key, value := range values {
		name := strings.ReplaceAll(key, "_", "-")
		if !known[name] {
			return fmt.Errorf("%s has the key %q, which is not the name of a flag that a file can set", path, key)
		}
		c.values[name] = value
	}
	return nil
}
