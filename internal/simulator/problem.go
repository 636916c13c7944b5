package simulator

import "net/http"

// A problem is one of Horizon's error documents. Clients go by the status and the type; the detail is for people.
type problem struct {
	status              int
	kind, title, detail string
	field, reason       string
}

var (
	badRequest = &problem{
		status: 400, kind: "bad_request", title: "Bad Request",
		detail: "The request is invalid.",
	}
	notFound = &problem{
		status: 404, kind: "not_found", title: "Resource Missing",
		detail: "There is no such route or record.",
	}
	notAcceptable = &problem{
		status: 406, kind: "not_acceptable",
		title: "An acceptable response content-type could not be provided for this request",
	}
	beforeHistory = &problem{
		status: 410, kind: "before_history", title: "Data Requested Is Before Recorded History",
		detail: "This host's history begins later.",
	}
	rateLimited = &problem{
		status: 429, kind: "rate_limit_exceeded", title: "Rate Limit Exceeded",
		detail: "This address has used up its allowance.",
	}
	serverError = &problem{
		status: 500, kind: "server_error", title: "Internal Server Error",
		detail: "The answer could not be rendered.",
	}
	unavailable = &problem{
		status: 503, kind: "service_unavailable", title: "Service Unavailable",
		detail: "The database is too slow.",
	}
	gatewayTimeout = &problem{
		status: 504, kind: "timeout", title: "Timeout",
		detail: "The request took too long.",
	}
)

func invalid(field, reason string) *problem {
	p := *badRequest
	p.field, p.reason = field, reason
	return &p
}

func (p *problem) send(w http.ResponseWriter) {
	var body writer
	body.begin("{")
	body.text("type", "https://stellar.org/horizon-errors/", p.kind)
	body.text("title", p.title)
	body.number("status", p.status)
	if p.detail != "" {
		body.text("detail", p.detail)
	}
	if p.field != "" {
		body.open("extras", "{")
		body.text("invalid_field", p.field)
		body.escaped("reason", p.reason)
		body.close("}")
	}
	body.close("}")

	w.Header().Set("Content-Type", "application/problem+json; charset=utf-8")
	w.WriteHeader(p.status)
	_, _ = w.Write(body.buf)
}

// frame returns the error event with which a stream that is already open reports the problem.
func (p *problem) frame() string {
	return "event: error\ndata: problem: " + p.kind + ". full details: " + p.detail + "\n\n"
}
