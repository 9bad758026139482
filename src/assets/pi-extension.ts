// Keeps pi's own tools safe beside unsaved text in Emacs, and has the editor record its turns.
// Installed by `neomacs-mcp setup`, and removed by `neomacs-mcp setup --remove`.
// It tells `neomacs-mcp hook` of pi's events in the words of Claude Code's hooks.

// A shell command, which setup replaces with one that needs no PATH.
const RELAY: string = "neomacs-mcp";

// The parts of Node's and pi's interfaces that are used here.
declare const process: {
  getBuiltinModule(name: "node:child_process"): {
    exec(
      command: string,
      options: { timeout: number },
      done: (error: unknown, stdout: string) => void,
    ): { stdin: { on(event: "error", handler: () => void): void; end(text: string): void } };
  };
};

interface Context {
  cwd: string;
  sessionManager: { getSessionId(): string };
}

interface ToolCall {
  toolName: string;
  toolCallId: string;
  input: unknown;
}

interface Events {
  before_agent_start: { prompt: string };
  tool_call: ToolCall;
  tool_result: ToolCall & { content: unknown[] };
  agent_end: unknown;
  session_shutdown: unknown;
}

interface Pi {
  on<Name extends keyof Events>(
    name: Name,
    handler: (event: Events[Name], context: Context) => Promise<object | void>,
  ): void;
}

interface Answer {
  additionalContext?: string;
  permissionDecisionReason?: string;
}

// A failure must not get in pi's way, so it counts as an empty answer.
function tell(name: string, context: Context, fields: object = {}): Promise<Answer> {
  const event = {
    client: "pi",
    hook_event_name: name,
    session_id: context.sessionManager.getSessionId(),
    cwd: context.cwd,
    ...fields,
  };
  return new Promise<string>((resolve) => {
    const { exec } = process.getBuiltinModule("node:child_process");
    const { stdin } = exec(`${RELAY} hook`, { timeout: 5000 }, (_error, stdout) => resolve(stdout));
    stdin.on("error", () => {});
    stdin.end(JSON.stringify(event));
  })
    .then((output): Answer => JSON.parse(output).hookSpecificOutput)
    .catch((): Answer => ({}));
}

function describe(call: ToolCall): object {
  return { tool_name: call.toolName, tool_use_id: call.toolCallId, tool_input: call.input };
}

export default function connect(pi: Pi): void {
  pi.on("before_agent_start", async ({ prompt }, context) => {
    const { additionalContext: content } = await tell("UserPromptSubmit", context, { prompt });
    if (content) return { message: { customType: "neomacs-mcp", content, display: false } };
  });
  pi.on("tool_call", async (call, context) => {
    const { permissionDecisionReason: reason } = await tell("PreToolUse", context, describe(call));
    if (reason) return { block: true, reason };
  });
  pi.on("tool_result", async (result, context) => {
    const { additionalContext: text } = await tell("PostToolUse", context, describe(result));
    if (text) return { content: [...result.content, { type: "text", text }] };
  });
  pi.on("agent_end", async (_event, context) => void (await tell("Stop", context)));
  pi.on("session_shutdown", async (_event, context) => void (await tell("SessionEnd", context)));
}
