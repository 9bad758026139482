// Tells Emacs about the files that pi changes, while `follow` is on.
// Installed by `neomacs-mcp setup`, and removed by `neomacs-mcp setup --remove`.

// A shell command, which setup replaces with one that needs no PATH.
const RELAY: string = "neomacs-mcp";

interface ToolResult {
  toolName: string;
  input: Record<string, unknown>;
  isError: boolean;
}

// The part of pi's ExtensionAPI that is used here.
interface Pi {
  on(event: "tool_result", handler: (result: ToolResult, context: { cwd: string }) => Promise<void>): void;
  exec(command: string, args: string[], options: { cwd: string }): Promise<unknown>;
}

export default function follow(pi: Pi): void {
  pi.on("tool_result", async ({ toolName, input, isError }, { cwd }) => {
    if (!isError && (toolName === "edit" || toolName === "write") && typeof input.path === "string") {
      await pi.exec("/bin/sh", ["-c", `${RELAY} open -- "$1"`, "sh", input.path], { cwd });
    }
  });
}
