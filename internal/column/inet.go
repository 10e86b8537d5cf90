package column

import "net/netip"

// InetValue returns an address with the length of its network's prefix. Its bytes are the size of
// the address, the network, that length and the address, so that they sort as PostgreSQL's inet does.
func InetValue(p netip.Prefix, scratch []byte) Value {
	size := p.Addr().BitLen() / 8
	network, address := p.Masked().Addr().As16(), p.Addr().As16()
	b := append(append(scratch, byte(size)), network[16-size:]...)
	return Value{Type: Inet, Bytes: append(append(b, byte(p.Bits())), address[16-size:]...)}
}

// Prefix returns the address of an Inet, and the length of its network's prefix.
func (v Value) Prefix() netip.Prefix {
	size := v.Bytes[0]
	address, _ := netip.AddrFromSlice(v.Bytes[2+size:])
	return netip.PrefixFrom(address, int(v.Bytes[1+size]))
}

func appendInet(dst []byte, p netip.Prefix) []byte {
	if p.IsSingleIP() {
		return p.Addr().AppendTo(dst)
	}
	return p.AppendTo(dst)
}
