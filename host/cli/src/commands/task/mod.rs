mod derive;
mod new;
mod test;

define_commands! {
    /// Start, test or derive a task
    #[command(after_help = "Example:\n  skill-forge task new && skill-forge task test")]
    pub enum TaskCommand {
        New(new::NewArgs),
        Test(test::TestArgs),
        Derive(Box<derive::DeriveArgs>),
    }
}
