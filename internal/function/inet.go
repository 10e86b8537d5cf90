package function

import (
	"net/netip"

	"github.com/varve-db/varve/internal/column"
)

var inetManual = Topic{"Addresses", "An `inet` is an IPv4 or IPv6 address with a prefix length; `cidr` also checks that it is a network. A text field needs no cast, and a value of it that is no address counts as NULL.", []Entry{
	{"ip << net, ip <<= net", "Whether an address lies in a network: strictly, or being allowed to equal it.", "'10.1.2.3' << '10.0.0.0/8'", "true"},
	{"net >> ip, net >>= ip", "The same, the other way round.", "'2001:db8::/32'::cidr >>= '2001:db9::1'", "false"},
	{"net && net", "Whether either holds the other.", "inet '10.0.0.0/8' && '10.1.0.0/16'", "true"},
	{"host(ip), masklen(ip), family(ip)", "The address as text, the length of the prefix, and 4 or 6.", "host('10.1.2.3/8'), masklen('10.1.2.3/8')", "10.1.2.3, 8"},
	{"network(ip), set_masklen(ip, n)", "The address without the bits beyond its prefix, and with another prefix.", "network(set_masklen('10.1.2.3', 24))", "10.1.2.0/24"},
}}

func addresses() []*Scalar {
	test := func(name string, holds func(a, b netip.Prefix) bool) *Scalar {
		return define(name, boolean, toBool(func(args []column.Value) bool {
			a, b := args[0].Prefix(), args[1].Prefix()
			return holds(a, b) && a.Overlaps(b)
		}), inet, inet)
	}
	return []*Scalar{
		test("<<", func(a, b netip.Prefix) bool { return a.Bits() > b.Bits() }), test("<<=", func(a, b netip.Prefix) bool { return a.Bits() >= b.Bits() }),
		test(">>", func(a, b netip.Prefix) bool { return a.Bits() < b.Bits() }), test(">>=", func(a, b netip.Prefix) bool { return a.Bits() <= b.Bits() }),
		test("&&", func(_, _ netip.Prefix) bool { return true }),
		define("host", text, toText(func(args []column.Value) []byte { return args[0].Prefix().Addr().AppendTo(nil) }), inet),
		define("masklen", bigint, toInt(func(args []column.Value) int { return args[0].Prefix().Bits() }), inet),
		define("family", bigint, toInt(func(args []column.Value) int { return 4 + 2*int(column.Bit(args[0].Prefix().Addr().Is6())) }), inet),
		Define("network", inet, func(args []column.Value) (column.Value, error) {
			return column.InetValue(args[0].Prefix().Masked(), nil), nil
		}, inet),
		Define("set_masklen", inet, func(args []column.Value) (column.Value, error) {
			address, bits := args[0].Prefix().Addr(), args[1].Word
			if bits == -1 {
				bits = int64(address.BitLen())
			} else if bits < 0 || bits > int64(address.BitLen()) {
				return column.Value{}, badArgument("%v cannot have a prefix of %d bits", address, bits)
			}
			return column.InetValue(netip.PrefixFrom(address, int(bits)), nil), nil
		}, inet, bigint),
	}
}
