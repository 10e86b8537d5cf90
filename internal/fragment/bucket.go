package fragment

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
)

// In one fragment a name either has columns of its own, or has all its values in its bucket.

func bucketOf(name []byte) int { return int(xxh3.Hash(name) % bucketCount) }

func bucketName(bucket int) string { return "#" + strconv.Itoa(bucket) }

// eachEntry visits the names and values that one row has in a bucket.
func eachEntry(entries []byte, visit func(name []byte, value column.Value)) error {
	var d encoding.Decoder
	for d.Reset(entries); d.Left() > 0; {
		name, tagged := d.Sized(), d.Sized()
		if !column.IsTagged(tagged) || !isStored(column.Type(tagged[0])) {
			d.Fail("a bucket has a bad entry")
			break
		}
		visit(name, column.Untag(tagged))
	}
	return d.Err()
}

// commonNames returns the names that get columns of their own: the commonest, up to maxNames, and those that order the rows.
// The catalog lists a sort field's values from its column, so none of them may be in a bucket.
func commonNames(heads []head, loose *column.Loose, sortFields []string) map[string]bool {
	names := column.NewInterner(column.Text)
	var counts []int
	count := func(name []byte, n int) {
		id := int(names.Intern(name))
		counts = column.Extend(counts, id+1)
		counts[id] += n
	}
	for _, h := range heads {
		count([]byte(h.name), h.count)
	}
	for i := range loose.Rows {
		count(loose.Name(i), 1)
	}
	ids := column.Sequence(make([]uint32, len(counts)), 0)
	if len(ids) > maxNames {
		ids = slices.DeleteFunc(ids, func(id uint32) bool { return counts[id] == 1 })
		slices.SortStableFunc(ids, func(a, b uint32) int { return cmp.Compare(counts[b], counts[a]) })
	}
	common := map[string]bool{column.TimeName: true, column.VersionName: true}
	for _, name := range sortFields {
		common[name] = true
	}
	for _, id := range ids[:min(len(ids), maxNames)] {
		common[string(names.Values.Bytes(int(id)))] = true
	}
	return common
}

// promote returns, as columns, the loose values whose names are common.
func promote(loose *column.Loose, common map[string]bool) []column.Sparse {
	var columns []column.Sparse
	index := map[columnKey]int{}
	for i, row := range loose.Rows {
		if !common[string(loose.Name(i))] {
			continue
		}
		value := loose.Value(i)
		at, ok := index[columnKey{column.View(loose.Name(i)), value.Type}]
		if !ok {
			name := string(loose.Name(i))
			at, index[columnKey{name, value.Type}] = len(columns), len(columns)
			columns = append(columns, column.Sparse{Name: name, Values: column.New(value.Type)})
		}
		columns[at].Rows = append(columns[at].Rows, row)
		columns[at].Values.Append(value)
	}
	return columns
}

// eachBucket visits, as columns, the loose values whose names are not common.
func eachBucket(loose *column.Loose, common map[string]bool, visit func(*column.Sparse)) {
	var members [bucketCount][]uint64 // row, then entry
	for i, row := range loose.Rows {
		if name := loose.Name(i); !common[string(name)] {
			bucket := &members[bucketOf(name)]
			*bucket = append(*bucket, uint64(row)<<32|uint64(i))
		}
	}
	var tagged []byte
	for number, bucket := range members {
		slices.Sort(bucket)
		c := column.Sparse{Name: bucketName(number), Values: column.New(column.Text)}
		for j, member := range bucket {
			i := int(uint32(member))
			tagged = loose.Value(i).AppendTagged(tagged[:0])
			c.Values.Data = encoding.AppendSized(encoding.AppendSized(c.Values.Data, loose.Name(i)), tagged)
			if j+1 == len(bucket) || bucket[j+1]>>32 != member>>32 {
				c.Rows = append(c.Rows, uint32(member>>32))
				c.Values.EndBytes()
			}
		}
		if len(bucket) > 0 {
			visit(&c)
		}
	}
}
