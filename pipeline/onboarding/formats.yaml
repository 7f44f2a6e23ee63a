# Named formats. `files` gives, for each source, the names that its file may have; {stem} is that of
# the events' file. `data` is as in params.yaml, less the paths. Of a list of settings for `items`,
# the first that fits is taken, and whatever is left out is found as for any other file.
# A format is recognised by its files' names and columns, unless it is `by_name_only`.

ml-100k:
  files: {events: [u.data], items: [u.item], users: [u.user]}
  data:
    names: [user, item, rating, time]
    columns: &by_role {user: user, item: item, rating: rating, time: time}
    items:
      - names: [item, title, released, video, url, unknown, Action, Adventure, Animation, "Children's", Comedy, Crime, Documentary, Drama, Fantasy, Film-Noir, Horror, Musical, Mystery, Romance, Sci-Fi, Thriller, War, Western]
        id: item
        title: title
        flags:
          genres: [Action, Adventure, Animation, "Children's", Comedy, Crime, Documentary, Drama, Fantasy, Film-Noir, Horror, Musical, Mystery, Romance, Sci-Fi, Thriller, War, Western]
    users:
      - {names: [user, age, gender, occupation, zip], id: user, categories: [gender, occupation], numbers: [age]}

ml-1m: &double_colon
  files: {events: [ratings.dat], items: [movies.dat], users: [users.dat]}
  data:
    names: [user, item, rating, time]
    columns: *by_role
    items:
      - {names: [item, title, genres], id: item, title: title, categories: [genres]}
    users:
      - {names: [user, gender, age, occupation, zip], id: user, categories: [gender, occupation], numbers: [age]}

ml-10m: *double_colon

movies-dataset:
  files:
    events: [ratings.csv, ratings_small.csv]
    items: [movies_metadata*.csv]
    links: [links.csv, links_small.csv]
  needs: [items, links]
  data:
    columns: &movielens {user: userId, item: movieId, rating: rating, time: timestamp}
    items:
      - {id: id, title: title, categories: [genres, original_language], text: [overview], numbers: [runtime], links: {id: movieId, key: tmdbId}}
      - {id: imdb_id, title: original_title, links: {id: movieId, key: imdbId}, ignore_prefix: "(tt)?0*"}

ml-csv:
  files: {events: [ratings.csv], items: [movies.csv]}
  needs: [items]
  data:
    columns: *movielens
    items:
      - {id: movieId, title: title, categories: [genres]}

book-crossing:
  files: {events: [BX-Book-Ratings*.csv], items: [BX-Books*.csv], users: [BX-Users*.csv]}
  data:
    names: [User-ID, ISBN, Book-Rating]
    columns: {user: User-ID, item: ISBN, rating: Book-Rating}
    unrated: 0
    items:  # Copies that went through a spreadsheet have lost their ISBNs' leading zeros.
      - {id: ISBN, title: Book-Title, categories: [Book-Author, Publisher], numbers: [Year-Of-Publication], ignore_prefix: "0*"}
      - {id: ISBN, title: title, categories: [author, publisher], numbers: [Year-Of-Publication], ignore_prefix: "0*"}
    users:
      - {id: User-ID, text: [Location], numbers: [Age]}

spotify:
  files: {events: [mini-spotify-data.csv]}
  data:
    columns: {user: user_id, item: song_id}
    rows_in_order: true
    outcomes: {skipped: {}}
    context: [previous_event.skipped]

spotify-challenge:
  files: {events: [log_*.csv]}
  many: true
  data:
    columns: {user: session_id, item: track_id_clean, position: session_position}
    outcomes: {skip_1: {}, skip_2: {}, skip_3: {}, not_skipped: {}}
    context: [hour_of_day, previous_event.skip_2]

podcast-reviews:
  files: {events: [database.sqlite], items: ["{stem}.*"]}
  queries:
    events: SELECT author_id, podcast_id, rating, created_at FROM reviews
    items: SELECT podcast_id, title, group_concat(category, '|') AS categories FROM podcasts LEFT JOIN categories USING (podcast_id) GROUP BY podcast_id
  data:
    columns: {user: author_id, item: podcast_id, rating: rating, time: created_at}
    items:
      - {id: podcast_id, title: title, categories: [categories]}

recbole:
  files: {events: ["*.inter"], items: ["{stem}.item"], users: ["{stem}.user"]}
  data: {}

# One user a line, with items in no order, as LightGCN's data sets have it.
lists:
  files: {events: [train.txt], test_events: [test.txt]}
  by_name_only: true
  data: {layout: lists, columns: &pairs {user: user, item: item}}

# One user, or one pair, a line, in order of time, as SASRec's and S3-Rec's have it.
sequences:
  files:
    events: ["*.txt"]
    test_negatives: ["{stem}_sample.txt"]
    items: ["{stem}_item2attributes.json"]
  by_name_only: true
  data:
    layout: lists
    columns: *pairs
    rows_in_order: true
    items:
      - {id: key, categories: [value]}

ncf:
  files:
    events: ["*.train.rating"]
    test_events: ["{stem}.test.rating"]
    test_negatives: ["{stem}.test.negative"]
  data:  # The protocol counts every rating as positive.
    names: [user, item, rating, time]
    columns: {user: user, item: item, time: time}
    ties: file-order
