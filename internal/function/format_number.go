package function

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
)

// A picture is the template of a number.
type picture struct {
	pieces          []piece
	whole, decimals int
	// Zeros are shown from the place firstZero on, and with FM up to the decimal lastZero.
	firstZero, lastZero int
	trimmed             bool
	sign                string // the field that shows it, if one does
	signLast            bool
}

func pictureOf(template []byte) (*picture, error) {
	if err := checkTemplate(template); err != nil {
		return nil, err
	}
	p, point := &picture{firstZero: maxTemplateSize}, false
	names := strings.Fields("9 0 . , D G FM MI PL PR SG S EEEE RN TH V L")
	for s := string(template); s != ""; {
		i := slices.IndexFunc(names, func(name string) bool {
			return strings.HasPrefix(s, name) || strings.HasPrefix(s, strings.ToLower(name))
		})
		if i < 0 {
			var literal piece
			literal.spelled, s = cutText(s)
			p.pieces = append(p.pieces, literal)
			continue
		}
		name := names[i]
		switch s = s[len(name):]; name {
		case "9", "0":
			if point {
				if p.decimals++; name == "0" {
					p.lastZero = p.decimals
				}
			} else if p.whole++; name == "0" {
				p.firstZero = min(p.firstZero, p.whole-1)
			}
			name = "9"
		case ".", "D":
			if point {
				return nil, badArgument("a number's template may have one point")
			}
			name, point = ".", true
		case ",", "G":
			name = ","
		case "FM":
			p.trimmed = true
		case "S", "MI", "SG", "PR":
			p.sign, p.signLast = name, p.whole+p.decimals > 0
		case "PL":
		default:
			return nil, badArgument("the field %s of a number's template is not supported; put text in double quotes", name)
		}
		p.pieces = append(p.pieces, piece{field: name})
	}
	return p, nil
}

func numberWriter(fixed []column.Value) (Kernel, error) {
	p, err := pictureOf(fixed[0].Bytes)
	return building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
		if args[0].Type == numeric {
			return p.append(dst, appendRounded(nil, args[0], int64(p.decimals), apd.RoundHalfUp)), nil
		} else if isNotFinite(args[0].Float()) {
			return args[0].Text(dst), nil
		}
		return p.append(dst, strconv.AppendFloat(nil, args[0].Float(), 'f', p.decimals, 64)), nil
	}), err
}

// places returns a character for each digit of the picture, where a space is one that is left out.
func (p *picture) places(number []byte) []byte {
	whole, decimals, _ := bytes.Cut(number, []byte("."))
	if p.decimals > 0 && string(whole) == "0" && (!p.trimmed || p.lastZero > 0 || len(bytes.Trim(decimals, "0")) > 0 || p.whole == 0) {
		whole = nil
	}
	if len(whole) > p.whole {
		return bytes.Repeat([]byte("#"), p.whole+p.decimals)
	}
	var places []byte
	for i := range p.whole - len(whole) {
		places = append(places, " 0"[column.Bit(i >= p.firstZero)])
	}
	if p.trimmed {
		decimals = decimals[:min(max(len(bytes.TrimRight(decimals, "0")), p.lastZero), len(decimals))]
	}
	return slices.Concat(places, whole, decimals, bytes.Repeat([]byte(" "), p.decimals-len(decimals)))
}

func (p *picture) append(dst, number []byte) []byte {
	number, negative := bytes.CutPrefix(number, []byte("-"))
	places, started := p.places(number), false
	put := func(c byte) {
		if c != ' ' || !p.trimmed {
			dst = append(dst, c)
		}
	}
	signed := func(choice string) { put(choice[column.Bit(negative)]) }
	start := func() { // the sign goes right before the first digit
		if leading := map[string]string{"": " -", "PR": " <", "S": "+-"}[p.sign]; !started && leading != "" && (p.sign != "S" || !p.signLast) {
			signed(leading)
		}
		started = true
	}
	for _, part := range p.pieces {
		switch part.field {
		case "9":
			if places[0] != ' ' {
				start()
			}
			put(places[0])
			places = places[1:]
		case ".":
			start()
			put('.')
		case ",":
			put(" ,"[column.Bit(started)])
		case "S":
			if p.signLast {
				signed("+-")
			}
		default:
			if choice := map[string]string{"MI": " -", "PL": "+ ", "SG": "+-", "PR": " >"}[part.field]; choice != "" {
				signed(choice)
			}
			dst = append(dst, part.spelled...)
		}
	}
	return dst
}
