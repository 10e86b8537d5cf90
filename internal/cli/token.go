package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/access"
)

type tokenCommand struct {
	Create tokenCreate `cmd:"" help:"Make a token, and print its secret, which cannot be shown again."`
	List   tokenList   `cmd:"" help:"List the tokens."`
	Set    tokenSet    `cmd:"" help:"Change a token's name, pool, priority or expiry."`
	Revoke tokenRevoke `cmd:"" aliases:"delete" help:"End a token, and all that runs under it."`
}

// tokenFlags are read from the command line alone, as tenantFlags are.
type tokenFlags struct {
	Name     *string          `env:"-" help:"What it is for."`
	Pool     *string          `env:"-" help:"The pool of readers that runs its queries (default: the tenant's)."`
	Priority *access.Priority `env:"-" help:"low, normal or high, up to the tenant's (default: the tenant's)."`
	Expires  *string          `env:"-" placeholder:"WHEN" help:"A length of time such as 12h or 90d, a date, a time in RFC 3339, or never (default: never)."`
}

func (f tokenFlags) settings() access.TokenSettings {
	s := access.TokenSettings{Name: f.Name, Pool: f.Pool, Priority: f.Priority, Expires: f.Expires}
	if f.Expires == nil {
		return s
	}
	at, err := time.Parse(time.DateOnly, *f.Expires)
	number, inDays := strings.CutSuffix(*f.Expires, "d")
	if days, bad := strconv.ParseUint(number, 10, 16); inDays && bad == nil {
		at, err = time.Now().AddDate(0, 0, int(days)), nil
	} else if length, bad := time.ParseDuration(*f.Expires); bad == nil {
		at, err = time.Now().Add(length), nil
	}
	if err == nil {
		s.Expires = new(at.UTC().Format(time.RFC3339))
	}
	return s
}

type tokenCreate struct {
	Tenant     string        `env:"-" placeholder:"NAME" help:"Whose it is (default: the tenant of --token, or default)."`
	Scopes     access.Scopes `required:"" aliases:"scope" env:"-" placeholder:"SCOPE" help:"What it may do: read, write or admin; or, over all tenants, monitor or operator."`
	Format     string        `default:"text" enum:"text,json" env:"-" help:"text is the secret alone; json has all of the token."`
	tokenFlags `embed:""`
	registry   `embed:""`
}

func (c *tokenCreate) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, true, func(ctx context.Context, m manager) error {
		t, err := m.CreateToken(ctx, access.TokenRequest{Tenant: c.Tenant, Scopes: c.Scopes, TokenSettings: c.settings()})
		if err != nil {
			return err
		}
		if streams.say("created the token %s (%s) for the tenant %s; its secret cannot be shown again", t.ID, t.Scopes, t.Tenant); t.First {
			streams.say("From now on every request needs a token. With --data or --catalog this command needs none.")
		}
		if c.Format == "json" {
			return json.NewEncoder(streams.Out).Encode(t)
		}
		_, err = fmt.Fprintln(streams.Out, t.Secret)
		return err
	})
}

type tokenList struct {
	Tenant   string `placeholder:"NAME" help:"List only this tenant's."`
	listing  `embed:""`
	registry `embed:""`
}

func (c *tokenList) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, false, func(ctx context.Context, m manager) error {
		tokens, err := m.Tokens(ctx, c.Tenant)
		if err != nil {
			return err
		}
		return printTokens(streams, c.Format, tokens)
	})
}

func printTokens(streams Streams, format string, tokens []access.Token) error {
	return printList(streams, format, tokens, []string{"id", "tenant", "name", "scopes", "pool", "priority", "created", "expires"}, func(t access.Token) []string {
		expires := access.Never
		if !t.Expires.IsZero() {
			expires = t.Expires.Format(time.RFC3339)
		}
		return []string{t.ID, t.Tenant, t.Name, t.Scopes.String(), t.Pool, string(t.Priority), t.Created.Format(time.RFC3339), expires}
	})
}

type tokenSet struct {
	ID         string `arg:"" help:"As varve token list shows it."`
	tokenFlags `embed:""`
	registry   `embed:""`
}

func (c *tokenSet) Validate(parsed *kong.Context) error {
	if c.tokenFlags == (tokenFlags{}) {
		return errors.New("give a flag that says what to change")
	}
	return c.registry.Validate(parsed)
}

func (c *tokenSet) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, false, func(ctx context.Context, m manager) error {
		token, err := m.SetToken(ctx, c.ID, c.settings())
		if err != nil {
			return err
		}
		return printTokens(streams, "table", []access.Token{token})
	})
}

type tokenRevoke struct {
	ID       string `arg:"" help:"As varve token list shows it, or the whole secret."`
	registry `embed:""`
}

func (c *tokenRevoke) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, false, func(ctx context.Context, m manager) error {
		err := m.RevokeToken(ctx, c.ID)
		if err == nil {
			streams.say("revoked the token %s", c.ID)
		}
		return err
	})
}
