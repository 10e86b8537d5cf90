package function

func sketchScalars() []*Scalar { return nil }

func sketchAggregates() []*Aggregate { return nil }
