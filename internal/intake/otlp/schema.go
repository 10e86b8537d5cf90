package otlp

import "google.golang.org/protobuf/encoding/protowire"

// A form is what a JSON value must be: a scalar, or from request on a message.
type form uint8

const (
	unknown form = iota
	text
	base64Bytes
	hexBytes
	boolean
	signed
	unsigned
	enum
	zigzag
	fixed32
	fixed64
	signed64
	double

	request
	resourceLogs
	resourceSpans
	resourceMetrics
	scopeLogs
	scopeSpans
	scopeMetrics
	resource
	scope
	keyValue
	anyValue
	valueList
	pairList
	logRecord
	span
	spanEvent
	spanLink
	spanStatus
	metric
	numbers
	histograms
	exponentials
	summaries
	numberPoint
	histogramPoint
	exponentialPoint
	summaryPoint
	buckets
	quantile
	exemplar

	// many marks a repeated field.
	many form = 0x80
)

type field struct {
	name   string
	number protowire.Number
	form   form
}

// messages has the fields that are read, the commonest first. A request holds any signal, under that signal's number.
var messages = [...][]field{
	request:         {{"resourceLogs", 1, many | resourceLogs}, {"resourceSpans", 2, many | resourceSpans}, {"resourceMetrics", 3, many | resourceMetrics}},
	resourceLogs:    {{"resource", 1, resource}, {"scopeLogs", 2, many | scopeLogs}, {"schemaUrl", 3, text}, {"instrumentationLibraryLogs", 2, many | scopeLogs}},
	resourceSpans:   {{"resource", 1, resource}, {"scopeSpans", 2, many | scopeSpans}, {"schemaUrl", 3, text}, {"instrumentationLibrarySpans", 2, many | scopeSpans}},
	resourceMetrics: {{"resource", 1, resource}, {"scopeMetrics", 2, many | scopeMetrics}, {"schemaUrl", 3, text}, {"instrumentationLibraryMetrics", 2, many | scopeMetrics}},
	scopeLogs:       {{"scope", 1, scope}, {"logRecords", 2, many | logRecord}, {"schemaUrl", 3, text}, {"instrumentationLibrary", 1, scope}},
	scopeSpans:      {{"scope", 1, scope}, {"spans", 2, many | span}, {"schemaUrl", 3, text}, {"instrumentationLibrary", 1, scope}},
	scopeMetrics:    {{"scope", 1, scope}, {"metrics", 2, many | metric}, {"schemaUrl", 3, text}, {"instrumentationLibrary", 1, scope}},
	resource:        {{"attributes", 1, many | keyValue}, {"droppedAttributesCount", 2, unsigned}},
	scope:           {{"name", 1, text}, {"version", 2, text}, {"attributes", 3, many | keyValue}, {"droppedAttributesCount", 4, unsigned}},
	keyValue:        {{"key", 1, text}, {"value", 2, anyValue}},
	anyValue: {
		{"stringValue", 1, text}, {"intValue", 3, signed}, {"doubleValue", 4, double}, {"boolValue", 2, boolean},
		{"arrayValue", arrayValue, valueList}, {"kvlistValue", mapValue, pairList}, {"bytesValue", 7, base64Bytes},
	},
	valueList: {{"values", 1, many | anyValue}},
	pairList:  {{"values", 1, many | keyValue}},
	logRecord: {
		{"timeUnixNano", 1, fixed64}, {"observedTimeUnixNano", 11, fixed64}, {"severityNumber", 2, enum}, {"severityText", 3, text},
		{"body", 5, anyValue}, {"attributes", 6, many | keyValue}, {"traceId", 9, hexBytes}, {"spanId", 10, hexBytes},
		{"flags", 8, fixed32}, {"eventName", 12, text}, {"droppedAttributesCount", 7, unsigned},
	},
	span: {
		{"traceId", 1, hexBytes}, {"spanId", 2, hexBytes}, {"parentSpanId", 4, hexBytes}, {"name", 5, text}, {"kind", 6, enum},
		{"startTimeUnixNano", 7, fixed64}, {"endTimeUnixNano", 8, fixed64}, {"attributes", 9, many | keyValue}, {"status", 15, spanStatus},
		{"flags", 16, fixed32}, {"events", 11, many | spanEvent}, {"links", 13, many | spanLink}, {"traceState", 3, text}, {"type", 17, text},
		{"droppedAttributesCount", 10, unsigned}, {"droppedEventsCount", 12, unsigned}, {"droppedLinksCount", 14, unsigned},
	},
	spanEvent: {{"timeUnixNano", 1, fixed64}, {"name", 2, text}, {"attributes", 3, many | keyValue}, {"droppedAttributesCount", 4, unsigned}},
	spanLink: {
		{"traceId", 1, hexBytes}, {"spanId", 2, hexBytes}, {"traceState", 3, text}, {"attributes", 4, many | keyValue},
		{"droppedAttributesCount", 5, unsigned}, {"flags", 6, fixed32},
	},
	spanStatus: {{"message", 2, text}, {"code", 3, enum}},
	metric: {
		{"name", 1, text}, {"description", 2, text}, {"unit", 3, text}, {"gauge", gaugeData, numbers}, {"sum", sumData, numbers},
		{"histogram", histogramData, histograms}, {"exponentialHistogram", exponentialData, exponentials}, {"summary", summaryData, summaries},
		{"metadata", 12, many | keyValue},
	},
	numbers:      {{"dataPoints", 1, many | numberPoint}, {"aggregationTemporality", 2, enum}, {"isMonotonic", 3, boolean}},
	histograms:   {{"dataPoints", 1, many | histogramPoint}, {"aggregationTemporality", 2, enum}},
	exponentials: {{"dataPoints", 1, many | exponentialPoint}, {"aggregationTemporality", 2, enum}},
	summaries:    {{"dataPoints", 1, many | summaryPoint}},
	numberPoint: {
		{"attributes", 7, many | keyValue}, {"startTimeUnixNano", 2, fixed64}, {"timeUnixNano", 3, fixed64},
		{"asDouble", 4, double}, {"asInt", 6, signed64}, {"exemplars", 5, many | exemplar}, {"flags", 8, unsigned},
	},
	histogramPoint: {
		{"attributes", 9, many | keyValue}, {"startTimeUnixNano", 2, fixed64}, {"timeUnixNano", 3, fixed64}, {"count", 4, fixed64}, {"sum", 5, double},
		{"bucketCounts", 6, many | fixed64}, {"explicitBounds", 7, many | double}, {"min", 11, double}, {"max", 12, double},
		{"exemplars", 8, many | exemplar}, {"flags", 10, unsigned},
	},
	exponentialPoint: {
		{"attributes", 1, many | keyValue}, {"startTimeUnixNano", 2, fixed64}, {"timeUnixNano", 3, fixed64}, {"count", 4, fixed64}, {"sum", 5, double},
		{"scale", 6, zigzag}, {"zeroCount", 7, fixed64}, {"positive", 8, buckets}, {"negative", 9, buckets}, {"min", 12, double}, {"max", 13, double},
		{"zeroThreshold", 14, double}, {"exemplars", 11, many | exemplar}, {"flags", 10, unsigned},
	},
	summaryPoint: {
		{"attributes", 7, many | keyValue}, {"startTimeUnixNano", 2, fixed64}, {"timeUnixNano", 3, fixed64}, {"count", 4, fixed64}, {"sum", 5, double},
		{"quantileValues", 6, many | quantile}, {"flags", 8, unsigned},
	},
	buckets:  {{"offset", 1, zigzag}, {"bucketCounts", 2, many | unsigned}},
	quantile: {{"quantile", 1, double}, {"value", 2, double}},
	exemplar: {
		{"timeUnixNano", 2, fixed64}, {"asDouble", 3, double}, {"asInt", 6, signed64}, {"spanId", 4, hexBytes}, {"traceId", 5, hexBytes},
		{"filteredAttributes", 7, many | keyValue},
	},
}

// enums has the names of each enum's values. The specification asks for numbers, but stock protobuf encoders write names.
var enums = map[string][]string{
	"SPAN_KIND_":               {"UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"},
	"STATUS_CODE_":             {"UNSET", "OK", "ERROR"},
	"AGGREGATION_TEMPORALITY_": {"UNSPECIFIED", "DELTA", "CUMULATIVE"},
	"SEVERITY_NUMBER_": {
		"UNSPECIFIED", "TRACE", "TRACE2", "TRACE3", "TRACE4", "DEBUG", "DEBUG2", "DEBUG3", "DEBUG4", "INFO", "INFO2", "INFO3", "INFO4",
		"WARN", "WARN2", "WARN3", "WARN4", "ERROR", "ERROR2", "ERROR3", "ERROR4", "FATAL", "FATAL2", "FATAL3", "FATAL4",
	},
}
