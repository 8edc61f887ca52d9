function one = unit_of(varargin)
    % The number 1, in single precision if any of the inputs is.
    one = 1;
    if any(cellfun(@(x) isa(x, 'single'), varargin))
        one = single(1);
    end
end
