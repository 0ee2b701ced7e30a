package mend

// A Kind is a kind of repair. Its name is the same in metrics, logs and docs/repairs.md.
type Kind uint8

// The kinds.
const (
	MarkupInContent Kind = iota
	CallInReasoning
	ReasoningInContent
	LeakedMarker
	ForcedCall
	ExtraCall
	ServerParserOn

	RepeatedIndex
	WrongIndex
	InterleavedCalls
	MissingFields
	UnstableIdentity
	ReusedID
	RepeatedName
	SplitName
	PollutedName

	ResentArguments
	StrayJSON
	DoubleEncoded
	ArgumentsAsObject
	EmptyArguments
	MissingBrace
	BadEscape
	TypedValues
	AlmostJSON
	TagSlip
	FusedCalls
	WrappedArguments
	NullForOptional
	ValueShape
	MarkupInArguments
	LostArguments

	InvalidCall
	BrokenCall
	MissingCall
	EmptyTurn
	Loop
	FormatWithTools

	StopWithCalls
	FinishWithoutCalls
	LengthHidden
	MissingEnd
	ChunkShape
	UnreadableFrame

	BadHistory
	StructuredOutput
	RecipeFailed

	// These mend the request. They come last, since a tally has room for 64 kinds.
	ResultOrder
	Roles
	HistoryIDs
	PastReasoning
	Thinking
	RefusedField
	RefusedSchema
	HostedTool
	TokenLimit
	UnreadablePart

	// Kinds is the number of kinds.
	Kinds
)

var kindNames = [Kinds]string{
	MarkupInContent:    "markup_in_content",
	CallInReasoning:    "call_in_reasoning",
	ReasoningInContent: "reasoning_in_content",
	LeakedMarker:       "leaked_marker",
	ForcedCall:         "forced_call",
	ExtraCall:          "extra_call",
	ServerParserOn:     "server_parser_on",
	RepeatedIndex:      "repeated_index",
	WrongIndex:         "wrong_index",
	InterleavedCalls:   "interleaved_calls",
	MissingFields:      "missing_fields",
	UnstableIdentity:   "unstable_identity",
	ReusedID:           "reused_id",
	RepeatedName:       "repeated_name",
	SplitName:          "split_name",
	PollutedName:       "polluted_name",
	ResentArguments:    "resent_arguments",
	StrayJSON:          "stray_json",
	DoubleEncoded:      "double_encoded",
	ArgumentsAsObject:  "arguments_as_object",
	EmptyArguments:     "empty_arguments",
	MissingBrace:       "missing_brace",
	BadEscape:          "bad_escape",
	TypedValues:        "typed_values",
	AlmostJSON:         "almost_json",
	TagSlip:            "tag_slip",
	FusedCalls:         "fused_calls",
	WrappedArguments:   "wrapped_arguments",
	NullForOptional:    "null_for_optional",
	ValueShape:         "value_shape",
	MarkupInArguments:  "markup_in_arguments",
	InvalidCall:        "invalid_call",
	BrokenCall:         "broken_call",
	MissingCall:        "missing_call",
	EmptyTurn:          "empty_turn",
	Loop:               "loop",
	FormatWithTools:    "format_with_tools",
	LostArguments:      "lost_arguments",
	StopWithCalls:      "stop_with_calls",
	FinishWithoutCalls: "finish_without_calls",
	LengthHidden:       "length_hidden",
	MissingEnd:         "missing_end",
	ChunkShape:         "chunk_shape",
	UnreadableFrame:    "unreadable_frame",
	BadHistory:         "bad_history",
	StructuredOutput:   "structured_output",
	ResultOrder:        "result_order",
	Roles:              "roles",
	HistoryIDs:         "history_ids",
	PastReasoning:      "past_reasoning",
	Thinking:           "thinking",
	RefusedField:       "refused_field",
	RefusedSchema:      "refused_schema",
	HostedTool:         "hosted_tool",
	TokenLimit:         "token_limit",
	UnreadablePart:     "unreadable_part",
	RecipeFailed:       "recipe_failed",
}

func (k Kind) String() string { return kindNames[k] }

// Counts are the repairs of one request. A kind counts once for each call that needed it, or once if it
// does not concern a call.
type Counts [Kinds]uint16

// Once counts a kind that concerns the answer as a whole.
func (c *Counts) Once(k Kind) { c[k] = max(c[k], 1) }

// A tally counts each kind once for one call.
type tally struct {
	counts *Counts
	seen   [Kinds]bool
}

func (t *tally) note(k Kind) {
	if !t.seen[k] {
		t.seen[k] = true
		t.counts[k]++
	}
}

// newTrial returns a tally that counts nowhere.
func newTrial() *tally { return &tally{counts: new(Counts)} }

// add notes the kinds of a repair that was made on trial.
func (t *tally) add(trial *tally) {
	for k, seen := range trial.seen {
		if seen {
			t.note(Kind(k))
		}
	}
}
